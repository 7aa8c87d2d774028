"""How much more memory this process may take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CGROUPS, MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class _CgroupNames(NamedTuple):
    folder: str
    limit: str
    usage: str
    file_cache: tuple[str, str]  # in memory.stat; the kernel gives this memory back before it kills anything


# By the list of controllers in /proc/self/cgroup, which is empty in version 2.
_CGROUP_VERSIONS = {
    "": _CgroupNames("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _CgroupNames(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


def available_memory() -> int:
    """In bytes: the least of what the machine has free, and what `ulimit` and the cgroups still allow."""
    return max(0, min([psutil.virtual_memory().available, *_room_under_ulimit(), *_room_in_cgroups()]))


def _room_under_ulimit() -> Iterator[int]:
    if sys.platform == "linux":  # other systems do not enforce these limits
        import resource

        used = psutil.Process().memory_info()
        for name, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (limit := resource.getrlimit(name)[0]) != resource.RLIM_INFINITY:
                yield limit - taken


def _room_in_cgroups() -> Iterator[int]:
    """A batch job's limit is often on a group above the process's own, and a container's is at the root."""
    for membership in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = membership.split(":", 2)
        if names := _CGROUP_VERSIONS.get(controllers):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # the group is not visible here, or its limit is "max"
                    yield _room_in(CGROUPS / names.folder / group, names)


def _room_in(group: Path, names: _CgroupNames) -> int:
    limit, usage = (int((group / name).read_text()) for name in (names.limit, names.usage))
    statistics = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    return limit - usage + sum(int(statistics.get(name, 0)) for name in names.file_cache)
