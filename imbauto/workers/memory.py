"""Total and available memory, taking cgroup limits into account."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, which is "" in cgroup v2: the limit's file, the usage's file, and the prefix of the
# keys in memory.stat that include descendants.
CONTROLLER_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Memory(NamedTuple):
    total_bytes: int
    available_bytes: int


def measure_memory() -> Memory:
    """Return the smallest total and available memory among the machine and enclosing cgroups."""
    system_memory = psutil.virtual_memory()
    total_sizes, free_sizes = zip(
        (system_memory.total, system_memory.available), *_read_cgroups(), strict=True
    )
    return Memory(min(total_sizes), min(free_sizes))


def _read_cgroups() -> Iterator[Memory]:
    with suppress(OSError):
        for line in MEMBERSHIP_FILE.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            cgroup = Path(path.lstrip("/"))
            for controller in CONTROLLER_FILES.keys() & controllers.split(","):
                # An ancestor's limit applies too, and a container mounts its cgroup as the root.
                for ancestor in cgroup, *cgroup.parents:
                    # Without a limit, the file is absent or reads "max".
                    with suppress(OSError, ValueError):
                        yield _read_cgroup(CGROUP_ROOT / controller / ancestor, controller)


def _read_cgroup(directory: Path, controller: str) -> Memory:
    limit_file, usage_file, prefix = CONTROLLER_FILES[controller]
    limit_bytes, used_bytes = int((directory / limit_file).read_text()), 0
    # Sandboxes such as gVisor provide only some of the files.
    with suppress(OSError):
        used_bytes = int((directory / usage_file).read_text())
        statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
        # The usage includes the page cache, which the kernel reclaims on demand.
        for key in "active_file", "inactive_file":
            used_bytes -= int(statistics.get(prefix + key, 0))
    return Memory(limit_bytes, max(0, limit_bytes - used_bytes))
