"""Reading back the log that a run leaves beside its results."""

import re
from dataclasses import dataclass
from pathlib import Path

# The parts of warnings that name samples. The lists under a count are indented lines, which are never read.
_NAMES = (
    (r", such as .*", "."),
    (r"^((?:Failed, and not called|X contradicts|Of unknown sex|The truth for).*?): .*", r"\1: see the log."),
    (r"^The array .* has failed", "An array has failed"),
)


@dataclass(frozen=True)
class RunLog:
    path: Path
    lines: tuple[str, ...]

    def after(self, start: str) -> list[str]:
        """The rest of each line that starts so."""
        return [line.removeprefix(start) for line in self.lines if line.startswith(start)]

    def wrote(self, file: Path) -> bool:
        """The files may have been moved or renamed together since, so only what follows the prefix is compared."""
        prefix, command, _ = self.path.name.rsplit(".", 2)
        for listed in self.after("Files: "):
            old_prefix = listed.partition(f".{command}.log")[0]
            return f", {old_prefix}{file.name.removeprefix(prefix)}, " in f"{listed}, "
        return False

    @property
    def warnings(self) -> list[str]:
        """Without the names of samples."""
        warnings = self.after("Warning: ")
        for pattern, replacement in _NAMES:
            warnings = [re.sub(pattern, replacement, warning) for warning in warnings]
        return list(dict.fromkeys(warnings))


def read_log(path: Path) -> RunLog:
    return RunLog(path, tuple(path.read_text("utf-8", "replace").splitlines()))
