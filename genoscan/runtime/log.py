"""The run's log: a standard logger named "genoscan". DEBUG records go to the log file alone."""

import logging
from collections.abc import Iterable
from itertools import islice

log = logging.getLogger("genoscan")

MAX_LISTED = 10_000


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def examples(names: Iterable[str]) -> str:
    """The first few, for a message that shows how a file spells them."""
    return ", ".join(repr(name[:40]) for name in islice(names, 3))


def log_dropped(count: int, noun: str, reason: str, names: Iterable[str] = ()) -> None:
    """Record what an analysis leaves out, and why."""
    if not count:
        return
    log.info("Dropped %s: %s.", counted(count, noun), reason)
    if listed := list(islice(names, MAX_LISTED)):
        rest = f" and {count - len(listed):,} more" if count > len(listed) else ""
        log.debug("  %s%s", ", ".join(listed), rest)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"
