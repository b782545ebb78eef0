"""`genoscan epistasis select`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.options import (
    FILE,
    P_VALUE,
    PREFIX,
    Options,
    cluster_options,
    covariate_options,
    filter_options,
    genotype_options,
    group,
    names_option,
    run_options,
    trait_options,
)
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError

if TYPE_CHECKING:
    from genoscan.analyses.epistasis.select import TraitModel
    from genoscan.cli.study import Study

_PREFIX = "validate_"
# These judge the data, so they hold for both cohorts. Lists of samples and variants do not.
_QUALITY_FILTERS = ("mind", "geno", "hwe", "maf", "max_maf", "mac", "nonfounders")

_validation_options = group(
    click.option(
        "--validate-bfile",
        type=PREFIX,
        metavar="PREFIX...",
        multiple=True,
        help="An independent cohort to validate on.",
    ),
    click.option("--validate-vcf", type=FILE, metavar="FILE...", multiple=True, help="Or that cohort as VCF or BCF."),
    click.option("--validate-dosage", type=click.Choice(["DS"]), help="Its dosage field. [default: --dosage]"),
    click.option("--validate-fam", type=FILE, help="Families, sexes and a trait for the samples of --validate-vcf."),
    click.option("--validate-update-sex", type=FILE, help="Table of its sample IDs and SEX."),
    click.option("--validate-pheno", type=FILE, help="Its traits. [default: --pheno, or else its .fam's]"),
    names_option("--validate-pheno-name", help="Their columns, in the screened traits' order. [default: --pheno-name]"),
    click.option("--validate-covar", type=FILE, help="Its covariates. [default: --covar]"),
    names_option("--validate-covar-name", help="Their columns. [default: --covar-name]"),
    names_option("--validate-categorical", help="Those whose numbers are labels. [default: --categorical]"),
    click.option("--validate-keep", type=FILE, help="Validate on only these samples."),
    click.option("--validate-remove", type=FILE, help="Leave these samples out of the validation."),
    click.option(
        "--perm",
        type=click.IntRange(100, 1_000_000),
        metavar="N",
        default=1000,
        show_default=True,
        help="Permutations that choose the validation's lambda.",
    ),
)


@click.command(epilog="\b\nExample:\n  genoscan epistasis select --bfile testdata/cohort --out results/demo")
@genotype_options
@click.option("--genes", "gene_file", type=FILE, help="Gene ranges: a PLINK range list, BED, refFlat or GTF.")
@click.option(
    "--flank",
    type=click.IntRange(0, 10**10),
    metavar="BP",
    default=5000,
    show_default=True,
    help="Bases added to each side of a gene.",
)
@click.option(
    "--level",
    type=P_VALUE,
    metavar="P",
    default=0.1,
    show_default=True,
    help="Family-wise level of the screening tests.",
)
@click.option("--epi1", type=P_VALUE, metavar="P", help="Interactions at or below this p are candidates.")
@click.option(
    "--leave-out",
    type=click.IntRange(0),
    metavar="N",
    help="Top marginal variants left out of conditional pairs. [default: 200 per 500,884 variants]",
)
@_validation_options
@trait_options
@covariate_options
@filter_options
@run_options
@cluster_options
def select(
    gene_file: Path | None, flank: int, level: float, epi1: float | None, leave_out: int | None, **options: Any
) -> None:
    """Screen variants and pairs, then choose among them by LASSO.

    Writes PREFIX.<trait>.lasso.tsv, which has no p-values because screening overfits. With a second cohort, also
    writes PREFIX.<trait>.validation.tsv and PREFIX.<trait>.validation-pairs.tsv.
    """
    own = {name.removeprefix(_PREFIX): value for name, value in options.items() if name.startswith(_PREFIX) and value}
    if own and ("bfile" in own) == ("vcf" in own):
        raise click.UsageError("Validation needs --validate-bfile or --validate-vcf, and only one of them.")
    with start_run("epistasis", options | {"genes": gene_file}) as run:
        from genoscan.analyses.epistasis.select import TraitModel, Validator, select_terms
        from genoscan.analyses.epistasis.select.alignment import all_variants
        from genoscan.cli.study import load_study
        from genoscan.io.genes import read_genes
        from genoscan.io.outputs import name_part
        from genoscan.io.results import TableWriter

        genes = read_genes(gene_file) if gene_file else None
        study = load_study(run)
        if genes:
            genes.match(all_variants(study.cohort), flank=flank, autosomes=study.cohort.source.contigs.autosomes)
        # Both cohorts, every trait and every file name are checked before the first long scan starts.
        models = [TraitModel(study.cohort, trait, study.covariates) for trait in study.traits]
        validators = {
            model: Validator(model, second, genes=genes, flank=flank)
            for model, second in (zip(models, _validation_models(run, study, own), strict=True) if own else ())
        }
        kinds = [] if run.outputs.streaming else ["candidates", "lasso-path"]
        kinds += ["validation", "validation-pairs"] if own else []
        writers = [
            [run.outputs.main_table(f".{name}.lasso.tsv")]
            + [TableWriter(run.outputs.open(f".{name}.{kind}.tsv")) for kind in kinds]
            for name in (name_part(trait.name) for trait in study.traits)
        ]

        def analyse(model: TraitModel, files: list[TableWriter]) -> None:
            selection = select_terms(
                model,
                genes=genes,
                flank=flank,
                level=level,
                interaction_p=epi1,
                left_out=leave_out,
                runtime=run.runtime,
            )
            tables = [selection.selected, selection.candidates, selection.path]
            if validate := validators.get(model):
                found = validate(selection, permutations=options["perm"], seed=options["seed"], runtime=run.runtime)
                tables += [found.variants, found.pairs]
            for writer, table in zip(files, tables, strict=False):
                writer.write(table)

        run.runtime.each(lambda parts: analyse(*parts), zip(models, writers, strict=True))


def _validation_models(run: Run, study: "Study", own: Options) -> list["TraitModel"]:
    """The validation cohort's model for each screened trait."""
    from genoscan.analyses.epistasis.select import TraitModel
    from genoscan.analyses.epistasis.select.alignment import shared_samples
    from genoscan.cli.study import load_second_study
    from genoscan.runtime.log import log

    log.info("Reading the validation cohort.")
    second = load_second_study(run, **own, **{name: run.options[name] for name in _QUALITY_FILTERS})
    borrowed = [name for name in ("pheno", "covar") if run.options[name] and name not in own]
    if borrowed and (shared := shared_samples(study.cohort, second.cohort)).height:
        raise InputError(
            f"Both cohorts have a sample {shared['IID'][0]!r}, so {run.options[borrowed[0]]} cannot serve both. Give "
            f"--validate-{borrowed[0]}; or, if it is the same person, --validate-remove."
        )
    traits = second.traits
    by_name = {trait.name.casefold(): trait for trait in traits}
    if "pheno_name" not in own and all(trait.name.casefold() in by_name for trait in study.traits):
        traits = [by_name[trait.name.casefold()] for trait in study.traits]
    elif len(traits) != len(study.traits) or (len(traits) > 1 and "pheno_name" not in own):
        raise InputError(
            f"The screened traits are {', '.join(trait.name for trait in study.traits)}, and the validation cohort's "
            f"{', '.join(trait.name for trait in traits)}. Name one for each with --validate-pheno-name."
        )
    for screened, trait in zip(study.traits, traits, strict=True):
        log.info("%s is validated on the second cohort's %s.", screened.name, trait.name)
    return [TraitModel(second.cohort, trait, second.covariates) for trait in traits]
