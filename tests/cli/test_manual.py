"""The man pages, the help texts, shell completion, and the links between the pages of the manual."""

import re
import subprocess

import pytest
from click.shell_completion import ShellComplete

from genoscan.cli.main import genoscan
from man.generate import FOLDER, contexts, pages

ROOT = FOLDER.parent
PAGES = pages()


def test_the_man_pages_are_current():
    stored = {path.name: path.read_text() for path in FOLDER.glob("*.1")}
    stale = sorted(name for name in stored.keys() | PAGES.keys() if stored.get(name) != PAGES.get(name))
    assert not stale, f"Run `make man`: the commands or docs/ have changed since {', '.join(stale)} were made."


def test_the_man_pages_render_without_warnings():
    for name, page in PAGES.items():
        done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-z"], input=page, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), name


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("assoc", "A1_FREQ"),
        ("epistasis-scan", "LLR_FULL"),
        ("epistasis-select", "SOURCE"),
        ("epistasis-forward", "SELECTED"),
        ("rarevar-test", "N_VARIANTS"),
        ("rarevar-tree", "CUTOFF"),
        ("comorbid", "ROLE"),
        ("call-genotypes", "CALL_RATE"),
        ("cnv-detect", "CONFIDENCE"),
        ("cnv-assoc", "WALD_P"),
        ("deg", "LOGFC"),
        ("qc", "HWE_P"),
    ],
)
def test_a_man_page_has_its_columns(name, column):
    assert column in PAGES[f"genoscan-{name}.1"].partition(".SH OUTPUT")[2]


def test_every_help_ends_with_an_example_of_its_command():
    for context in contexts():
        example = context.get_help().partition("Example:\n")[2]
        assert "\n\n" not in example, context.command_path
        assert " ".join(context.command_path.split()[:2]) in example, context.command_path


def completions(line):
    *words, incomplete = line.split(" ")
    return ShellComplete(genoscan, {}, "genoscan", "_GENOSCAN_COMPLETE").get_completions(words, incomplete)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ep", ["epistasis"]),
        ("epistasis ", ["forward", "scan", "select"]),
        ("epistasis --ep", ["--epi1"]),
        ("epistasis --bfile a b --rank-by f", ["full"]),
        ("epistasis forward --fol", ["--folds"]),
        ("cnv --sig", ["--signal"]),
        ("qc --indep-pairwise 50 5 0.2 --make-b", ["--make-bed"]),
    ],
)
def test_words_are_completed(line, expected):
    assert [item.value for item in completions(line)] == expected


@pytest.mark.parametrize("line", ["assoc --bfile t", "rarevar --genes t", "call --out t", "merge t"])
def test_paths_are_completed(line):
    assert [item.type for item in completions(line)] == ["file"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
