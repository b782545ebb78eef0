"""`genoscan simulate comorbid`."""

from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from genoscan.cli.options import RATE, Number, genotype_options, run_options, setting
from genoscan.cli.run import start_run

_EXAMPLE = "\b\nExample:\n  genoscan simulate comorbid --bfile testdata/cohort --shared 2 --out results/diseases"
_NEW_COHORT = ("samples", "variants", "ld", "missing_rate", "covariates")


@click.command("comorbid", epilog=_EXAMPLE)
@setting("--samples", click.IntRange(4), 2000, "People in a new cohort.")
@setting("--variants", click.IntRange(1), 500, "Its variants.")
@setting("--ld", RATE, 0.5, "Linkage between neighbours, in blocks of 50; 0 for none.")
@setting("--missing-rate", RATE, 0.01, "Share of its calls that are missing.")
@setting("--covariates", click.IntRange(0), 2, "Its normal covariates, each with a small effect on both diseases.")
@setting("--shared", click.IntRange(0, 1000), 1, "Variants that affect both diseases.")
@setting("--unique", click.IntRange(0, 1000), 1, "Variants of each disease alone.")
@setting("--effect", Number(-50, 50), 0.7, "Their log odds ratio per ALT allele.")
@setting("--prevalence", RATE, 0.25, "Share of people with each disease.")
@setting("--correlation", Number(-1, 1), 0.3, "Correlation of the diseases' other causes.")
@click.option("--case-series", is_flag=True, help="Record each case for one disease, and the other as unknown.")
@genotype_options
@run_options
def simulate_comorbid(**options: Any) -> None:
    """Simulate two correlated diseases, with shared and unique loci.

    Writes the diseases D1 and D2 in PREFIX.pheno.tsv, and the loci in PREFIX.truth.tsv. The genotypes are those of
    --bfile or --vcf, or else a new cohort's, which is written as a PLINK fileset with PREFIX.covar.tsv.
    """
    existing = any(options[name] for name in ("bfile", "vcf", "pfile", "bgen"))
    for name in _NEW_COHORT:
        if existing and click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} shapes a new cohort, but genotypes were given.")
    with start_run("simulate", options) as run:
        from genoscan.cli.genotypes import open_genotypes
        from genoscan.io.bed import write_fileset
        from genoscan.io.results import TableWriter
        from genoscan.simulate.comorbid import DISEASES, DiseaseDesign, choose_loci, new_cohort, simulate_diseases

        design = DiseaseDesign(**{field.name: options[field.name] for field in fields(DiseaseDesign)})
        if existing:
            cohort, _ = open_genotypes(options, run.runtime)
            diseases, truth = simulate_diseases(cohort.samples, choose_loci(cohort, design), design)
        else:
            new = new_cohort(design, **{name: options[name] for name in _NEW_COHORT})
            diseases, truth = simulate_diseases(new.samples, new.planted(), design, new.baseline)
            write_fileset(run.outputs, new.samples, diseases[list(DISEASES)].max_horizontal(), new.blocks(run.runtime))
            TableWriter(run.outputs.open(".covar.tsv")).write(new.covariates)
        TableWriter(run.outputs.open(".pheno.tsv")).write(diseases)
        TableWriter(run.outputs.open(".truth.tsv")).write(truth)
