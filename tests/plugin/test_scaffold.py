import subprocess
import sys
from pathlib import Path

import pytest

from imbauto.plugin_tools.scaffold import KINDS


def test_generated_package_of_each_kind_installs_and_passes_its_tests(run_command, install_project):
    for kind in KINDS:
        assert run_command("plugins", "new", f"my-{kind}", "--kind", kind)[0] == 0
        install_project(f"my-{kind}")

    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", *(f"my-{kind}/tests" for kind in KINDS)],
        capture_output=True,
        text=True,
    )

    assert process.returncode == 0, process.stdout
    for kind in KINDS:
        assert f"[my_{kind.replace('-', '_')}-seeding] PASSED" in process.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["taken"], "taken"),
        (["smote"], "smote"),
        (["../outside"], "'../outside'"),
        (["2fast"], "'2fast'"),
        (["class"], "'class'"),
        (["mine", "--kind", "metric"], "'metric'"),
    ],
)
def test_invalid_arguments_write_no_file(run_command, arguments, message):
    Path("taken").mkdir()

    status, _, stderr = run_command("plugins", "new", *arguments)

    assert status == 2
    assert message in stderr
    assert list(Path().rglob("*")) == [Path("taken")]
