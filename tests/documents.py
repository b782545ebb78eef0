"""The commands that the README, the tutorial and --help show, and a shell to run them in."""

import re
import shlex
import subprocess
from pathlib import Path

import click

from tests.support import COMMAND

ROOT = Path(__file__).parent.parent
_SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)


def _commands(script):
    """The lines that run genoscan, with their continuations joined. Lines that install it are left out."""
    lines = (" ".join(line.split()) for line in script.replace("\\\n", " ").splitlines())
    return [line for line in lines if re.search(r"(^|[|;] |do )genoscan ", line)]


def page_commands(name):
    return _commands("".join(_SHELL_BLOCK.findall((ROOT / name).read_text(encoding="utf-8"))))


def help_examples(command, name="genoscan"):
    """Each command's and verb's name, and the commands of the example that ends its help."""
    examples = {name: _commands((command.epilog or "").partition("Example")[2])}
    if isinstance(command, click.Group):
        for verb, below in command.commands.items():
            examples |= help_examples(below, f"{name} {verb}")
    return examples


def run_in_shell(line, folder):
    script = f'set -eo pipefail; genoscan() {{ {shlex.join(COMMAND)} "$@"; }}; {line}'
    done = subprocess.run(["bash", "-c", script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
