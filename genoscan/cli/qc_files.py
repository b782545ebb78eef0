"""What `genoscan qc` reads and writes."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import polars as pl

from genoscan.analyses.qc import Checks, Cleaned, Pruning, Summary, clean
from genoscan.cli.options import Options
from genoscan.cli.run import Run
from genoscan.cli.study import load_cohort, load_study, read_coding
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import centimorgans_of
from genoscan.data.traits import Trait
from genoscan.errors import InputError
from genoscan.io.bed import SUFFIXES, write_fileset
from genoscan.io.columns import parse_trait
from genoscan.io.outputs import Outputs
from genoscan.io.results import TableWriter
from genoscan.methods.variant_names import FULL_NAME, name_hashes, shared_ids, variant_names
from genoscan.runtime.arrays import Mask, Words
from genoscan.runtime.log import counted, log

_MORE_FILES = ("king_cutoff", "make_king_table", "indep_pairwise", "pca", "make_bed")
# A fileset that has lost its higher chromosomes would be read as human, with these as X, Y, XY and MT.
_HUMAN_CODES = ["23", "24", "25", "26"]
# Formatting has a cost for each column of each call, which small blocks would pay too often.
_ROWS_PER_WRITE = 20_000


def run_qc(run: Run) -> None:
    checks, outputs = _read_checks(run.options), run.outputs
    if outputs.streaming and any(
        run.options[name] is not None and run.options[name] is not False for name in _MORE_FILES
    ):
        raise InputError("--out - streams only the table of variants. These options write more, so give a prefix.")
    cohort, status, fam_trait = _load(run)
    if run.options["make_bed"]:
        for suffix in SUFFIXES:
            outputs.check(suffix)
        _refuse_spaces(cohort.samples.table.select("IID"), ".fam", "bcftools reheader -s")
    pairs = (
        TableWriter(outputs.open(".kinship.tsv")) if checks.make_king_table or checks.king_cutoff is not None else None
    )
    cleaned = clean(cohort, checks, status=status, on_pairs=pairs.write if pairs else None, runtime=run.runtime)
    fam_trait, cohort = fam_trait.filter(cleaned.cohort.sample_mask[cohort.sample_mask]), cleaned.cohort
    log.info("Kept %s and %s.", counted(len(cohort.samples), "sample"), counted(cohort.variant_count, "variant"))
    if not (checks.nonfounders or cohort.samples.founders.all()):
        founders = counted(int(cohort.samples.founders.sum()), "founder")
        log.info("Frequencies and Hardy-Weinberg tests use the %s; --nonfounders uses everyone.", founders)

    summary = Summary(cohort, status=cleaned.status, nonfounders=checks.nonfounders)
    blocks = _write_variants(run, cohort, summary)
    if run.options["make_bed"]:
        if cohort.has_dosages:
            log.warning("A .bed file holds hard calls, not dosages.")
        if cohort.source.contigs.names.is_in(_HUMAN_CODES).any():
            log.warning("Chromosomes 23 to 26 are autosomes here. Give --chr-set when you read the new fileset.")
        write_fileset(outputs, cohort.samples, fam_trait, blocks)
    for _ in blocks:
        pass
    samples = summary.samples(checks.max_female_xf, checks.min_male_xf)
    if "SEX_CHECK" in samples.columns and (mismatches := int((samples["SEX_CHECK"] == "MISMATCH").sum())):
        log.warning("X contradicts the recorded sex of %s; see SEX_CHECK.", counted(mismatches, "sample"))
    if not outputs.streaming:
        TableWriter(outputs.open(".samples.tsv")).write(samples)
        _write_structure(outputs, cleaned)


def _read_checks(options: Options) -> Checks:
    given = {field.name: options[field.name] for field in fields(Checks) if options[field.name] is not None}
    if "indep_pairwise" in given:
        given["indep_pairwise"] = Pruning(*given["indep_pairwise"])
    checks = Checks(**given)
    if checks.max_female_xf > checks.min_male_xf:
        raise InputError(f"--max-female-xf {checks.max_female_xf:g} is above --min-male-xf {checks.min_male_xf:g}.")
    return checks


def _load(run: Run) -> tuple[Cohort, Trait | None, pl.Series]:
    """The cohort, its case/control trait if it has one, and the trait column of a new .fam."""
    options = run.options
    if options["pheno"] or options["pheno_name"]:
        study = load_study(run)
        cohort, trait = study.cohort, next((trait for trait in study.traits if trait.binary), study.traits[0])
        cells = _fam_cells(trait)
        if options["make_bed"]:
            _describe_fam_trait(trait)
    else:
        cohort, column = load_cohort(run)
        cells = column.cells
        coding = read_coding(options)
        try:
            trait = parse_trait(column, coding, in_fam=True)
        except InputError as error:
            # Most checks need no trait, so one that cannot be read stops only those that do.
            if options["hwe_controls"] or options["missing_diff"]:
                raise
            log.warning("Cases and controls are not compared. %s", error)
            return cohort, None, cells
        # Unless the user has said how it is coded, a 0 that reads as missing may be a control or a measurement.
        if trait.binary and (coding.zero_one or coding.case_label):
            cells = _fam_cells(trait)
    if not trait.binary or np.isnan(trait.values).all():
        return cohort, None, cells
    cases, controls = (int(np.count_nonzero(trait.values == value)) for value in (1, 0))
    log.info("%s: %s and %s.", trait.name, counted(cases, "case"), counted(controls, "control"))
    return cohort, trait, cells


def _fam_cells(trait: Trait) -> pl.Series:
    """A missing measurement is NA, since -9 could be a real one."""
    values = pl.Series(trait.values, nan_to_null=True)
    return (values + 1).cast(pl.Int8) if trait.binary else values.cast(pl.String).fill_null("NA")


def _describe_fam_trait(trait: Trait) -> None:
    log.info("The new .fam's trait is %s.", trait.name)
    known = trait.values[~np.isnan(trait.values)]
    if not trait.binary and np.isin(known, (0, 1, 2)).all():
        log.warning("In a .fam, %s looks like case/control status. Read it with --trait-type quantitative.", trait.name)
    if (known == -9).any():
        log.warning("%s has real values of -9. Read the new .fam with --minus-nine value.", trait.name)


def _refuse_spaces(names: pl.DataFrame, suffix: str, remedy: str) -> None:
    """A VCF's names may have spaces, which would shift the fields of a .fam or .bim."""
    for column in names:
        if len(spaced := column.filter(column.str.contains(" ", literal=True))):
            raise InputError(
                f"--make-bed cannot write the {column.name} {spaced[0]!r}: a {suffix} allows no space in one. "
                f"Rename it first, as {remedy} does."
            )


def _write_variants(run: Run, cohort: Cohort, summary: Summary) -> Iterator[tuple[pl.DataFrame, Words]]:
    """Writes the table of variants, and passes each block on to any --make-bed, so that one reading serves both."""
    writer = run.outputs.main_table(".variants.tsv")
    waiting: list[pl.DataFrame] = []
    for indices, table, block in summary.variants(run.runtime):
        if run.options["make_bed"] and run.options["vcf"]:
            _refuse_spaces(table.select("CHROM", "ID", "REF", "ALT"), ".bim", "bcftools annotate")
        if sum(map(len, waiting)) >= _ROWS_PER_WRITE:
            writer.write(pl.concat(waiting, rechunk=True))
            waiting.clear()
        waiting.append(table)
        if run.options["make_bed"]:
            yield table.with_columns(CM=centimorgans_of(cohort.source, indices)), block
    writer.write(pl.concat(waiting, rechunk=True))


def _write_structure(outputs: Outputs, cleaned: Cleaned) -> None:
    cohort = cleaned.cohort
    if cleaned.independent is not None:
        _write_pruned(outputs, cohort, cleaned.independent)
    if components := cleaned.components:
        TableWriter(outputs.open(".pca.tsv")).write(components.table(cohort.samples))
        TableWriter(outputs.open(".eigenvalues.tsv")).write(
            pl.DataFrame({"PC": components.names, "EIGENVALUE": components.values})
        )


def _write_pruned(outputs: Outputs, cohort: Cohort, independent: Mask) -> None:
    """Each name must give --extract one variant, or it would undo the pruning."""
    shared = shared_ids(cohort)
    for suffix, wanted in ((".prune.in", independent), (".prune.out", ~independent)):
        outputs.open(suffix).writelines(f"{name}\n".encode() for name in variant_names(cohort, wanted, shared))
    if not (count := int(np.count_nonzero(shared & cohort.variant_mask))):
        return
    log.info("The pruning lists name %s with a shared ID as ID@CHROM:POS:REF:ALT.", counted(count, "variant"))
    if pl.Series(name_hashes(cohort.with_variants(shared), FULL_NAME)).is_duplicated().any():
        log.warning("Some variants share an ID, a position and alleles. --extract and --exclude take them together.")
