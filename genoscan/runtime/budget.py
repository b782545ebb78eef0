"""The threads and memory that this job was given, which on a cluster is less than the node has."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def allocated_threads() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _slurm("SLURM_CPUS_PER_TASK")
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota:
            limits.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(limits))


def allocated_memory() -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [MIB * size for size in _slurm("SLURM_MEM_PER_NODE")]
    limits += [MIB * size * allocated_threads() for size in _slurm("SLURM_MEM_PER_CPU")]
    for folder in _cgroup_folders("memory"):
        limits += _numbers(folder, "memory.max") + _numbers(folder, "memory.limit_in_bytes")
    return min(limits)


def resident_memory() -> int:
    """The bytes that this process holds now. Only Linux tells."""
    pages = _numbers(Path("/proc/self"), "statm")
    return pages[1] * os.sysconf("SC_PAGE_SIZE") if pages else 0


def _slurm(name: str) -> list[int]:
    value = os.environ.get(name, "")
    # Slurm writes 0 for "the whole node".
    return [int(value)] if value.isdigit() and int(value) else []


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, whose limits all apply (cgroup v1 and v2)."""
    if not CGROUP_MEMBERSHIP.exists():
        return
    for line in CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / level for level in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """The files' numbers; none if a file is absent or says "no limit" (max, or -1)."""
    try:
        words = [word for name in names for word in (folder / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []
