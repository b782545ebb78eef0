import re

from tests.support import TESTDATA


def run_examples(language):
    """Runs docs/api.md's blocks of one kind in order, and returns their variables. `py` marks pandas-plink's."""
    page, variables = (TESTDATA.parent / "docs/api.md").read_text(), {}
    for block in re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        exec(compile(block, block.splitlines()[0], "exec"), variables)
    return variables
