"""Hatchling's build backend, except that a wheel also gets the compiled kernels.

A Hatchling hook would also install its dependencies for editable builds, which compile nothing.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hatchling.build
from hatchling.build import *  # noqa: F403

# The large dependencies that `imbauto compile` does not import.
UNUSED_DEPENDENCIES = re.compile("alembic|matplotlib|mlflow|onnx|openml|pymoo|skops|sqlalchemy")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    dependencies = project["dependencies"]
    return ["wheel", *(line for line in dependencies if not UNUSED_DEPENDENCIES.match(line))]


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    name = hatchling.build.build_wheel(wheel_directory, config_settings, metadata_directory)
    with TemporaryDirectory() as root, TemporaryDirectory() as cache_directory:
        shutil.unpack_archive(Path(wheel_directory, name), root, "zip")
        variables = {"NUMBA_CACHE_DIR": cache_directory, "PYTHONDONTWRITEBYTECODE": "1"}
        # If this fails, as without libgomp, the remaining kernels are compiled on first use.
        command = [sys.executable, "-m", "imbauto", "compile"]
        subprocess.run(command, cwd=root, env=os.environ | variables, check=False)
        output_directory = Path(root, "imbauto", "precompiled")
        output_directory.mkdir()
        for path in Path(cache_directory).glob("*/*.nb[ci]"):
            shutil.copy(path, output_directory)
        command = [sys.executable, "-m", "wheel", "pack", root, "--dest-dir", wheel_directory]
        subprocess.run(command, check=True)
    return name
