"""`make study`: runs the tutorial's commands in a folder, and checks that they found what was planted."""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tests.documents import page_commands, run_in_shell
from tests.support import read_result

TUTORIAL = "docs/tutorial.md"
_LEVEL = 0.05


@dataclass(frozen=True)
class Finding:
    signal: str
    is_found: bool
    evidence: str

    def __str__(self):
        return f"{'found ' if self.is_found else 'MISSED'}  {self.signal}: {self.evidence}"


def _top_hit(signal, table, is_planted):
    """The planted signal must be the best row of its table, and significant after adjustment."""
    rows = table.sort("P", nulls_last=True).with_row_index("RANK", 1).filter(is_planted)
    if rows.is_empty():
        return Finding(signal, False, "not in the results")
    rank, adjusted = rows["RANK", "P_ADJ"].fill_null(1).row(0)
    return Finding(signal, rank == 1 and adjusted < _LEVEL, f"rank {rank}, P_ADJ = {adjusted:.2g}")


def find_planted(folder):
    def truth(name):
        return read_result(folder / "data" / f"{name}.tsv")

    def result(name):
        return read_result(folder / "results" / f"study.{name}.tsv")

    effects = truth("people.truth")
    for first, second in effects.filter(pl.col("GENE").is_null())["ID1", "ID2"].iter_rows():
        if second is None:
            yield _top_hit(f"main effect of {first}", result("PHENO1.assoc"), pl.col("ID") == first)
        else:
            is_pair = (pl.col("ID1") == first) & (pl.col("ID2") == second)
            yield _top_hit(f"pair {first} x {second}", result("PHENO1.epi"), is_pair)
    for gene in effects["GENE"].drop_nulls().unique():
        yield _top_hit(f"rare variants in {gene}", result("PHENO1.rarevar"), pl.col("SET") == gene)

    roles = dict(result("comorbid")["ID", "ROLE"].iter_rows())
    for name, role in truth("diseases.truth")["ID", "ROLE"].iter_rows():
        yield Finding(f"{role} locus {name}", roles.get(name) == role, f"ROLE = {roles.get(name)}")

    chromosome, start, end = truth("arrays.truth-cnv").filter(KIND="associated")["CHROM", "START", "END"].row(0)
    overlaps = (pl.col("CHROM") == chromosome) & (pl.col("START") <= end) & (pl.col("END") >= start)
    yield _top_hit(f"deletion of {chromosome}:{start}-{end}", result("CC.cnv-assoc"), overlaps)

    changed = truth("chips.truth").filter(pl.col("LOGFC") != 0).select("ID", PLANTED="LOGFC")
    genes = changed.join(result("deg"), on="ID", how="left").fill_null(float("nan"))
    for name, planted, change, adjusted in genes["ID", "PLANTED", "LOGFC", "P_ADJ"].iter_rows():
        evidence = f"LOGFC = {change:.2f}, P_ADJ = {adjusted:.2g}"
        yield Finding(f"change of {planted:+g} in {name}", adjusted < _LEVEL and planted * change > 0, evidence)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for line in page_commands(TUTORIAL):
        print(line, flush=True)
        started = time.monotonic()
        run_in_shell(line, folder)
        print(f"  took {time.monotonic() - started:.0f} s")
    findings = list(find_planted(folder))
    print("", *findings, "", f"The report is {folder}/results/study.report.html", sep="\n")
    return 0 if all(finding.is_found for finding in findings) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
