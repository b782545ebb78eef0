"""`genoscan assoc`."""

from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.options import (
    P_VALUE,
    RATE,
    Number,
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
from genoscan.cli.run import start_run
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

if TYPE_CHECKING:
    from genoscan.data.traits import Covariate, Trait

_method_options = group(
    click.option(
        "--test",
        type=click.Choice(["wald", "lrt", "firth", "score"]),
        default="wald",
        show_default=True,
        help="Test for case/control traits. score has a saddlepoint correction.",
    ),
    click.option(
        "--model",
        type=click.Choice(["additive", "dominant", "recessive", "genotypic"]),
        default="additive",
        show_default=True,
        help="Coding of the ALT allele.",
    ),
    click.option("--pheno-quantile-normalize", is_flag=True, help="Turn quantitative traits into normal quantiles."),
    names_option("--condition", help="Variants to adjust for, by ID."),
    click.option("--interaction", metavar="COVARIATE", help="Test each variant's interaction with this covariate."),
    click.option("--perm", type=click.IntRange(1, 10**8), metavar="N", help="Add max-T p-values from N permutations."),
)

_clump_options = group(
    click.option("--clump", is_flag=True, help="Group the associated variants by linkage disequilibrium."),
    click.option("--clump-p1", "lead_p", type=P_VALUE, metavar="P", help="Largest P of a lead. [default: 0.0001]"),
    click.option("--clump-p2", "member_p", type=P_VALUE, metavar="P", help="Largest P of a member. [default: 0.01]"),
    click.option("--clump-r2", "r2", type=RATE, metavar="X", help="Least r2 with the lead. [default: 0.5]"),
    click.option("--clump-kb", "kilobases", type=Number(0, 1e9), metavar="KB", help="Radius. [default: 250]"),
)

_ssf_options = group(
    click.option("--gwas-ssf", metavar="ASSEMBLY", help="Also write GWAS-SSF, for positions on, say, GRCh38."),
    names_option("--ssf-ancestry", help="Ancestry categories, for its metadata."),
    names_option("--ssf-technology", help="Genotyping technologies, for its metadata."),
)


@click.command(
    epilog="\b\nExample:\n  genoscan assoc --bfile testdata/cohort --pheno testdata/cohort.pheno.tsv \\\n"
    "    --covar testdata/cohort.covar.tsv --out results/demo"
)
@genotype_options
@trait_options
@covariate_options
@_method_options
@_clump_options
@_ssf_options
@filter_options
@run_options
@cluster_options
def assoc(**options: Any) -> None:
    """Test each variant by linear or logistic regression.

    Writes PREFIX.<trait>.assoc.tsv for each trait. The effect allele is always ALT (column 5 of the .bim).
    """
    with start_run("assoc", options) as run:
        from genoscan.analyses.assoc import (
            Clumper,
            ClumpRule,
            Method,
            associate,
            genotype_covariates,
            quantile_normalised,
        )
        from genoscan.cli.study import load_study
        from genoscan.io.gwas_ssf import SsfWriter
        from genoscan.io.outputs import name_part
        from genoscan.io.results import TableWriter

        chosen = {name: options[name] for name in ("test", "model", "interaction", "seed")}
        method = Method(**chosen, permutations=options["perm"] or 0)
        limits = {
            name: options[name] for name in ("lead_p", "member_p", "r2", "kilobases") if options[name] is not None
        }
        if limits and not options["clump"]:
            raise InputError("The --clump-* options have no effect alone. Add --clump.")
        _check_ssf_options(options)
        study = load_study(run)
        cohort, outputs = study.cohort, run.outputs
        traits = list(map(quantile_normalised, study.traits)) if options["pheno_quantile_normalize"] else study.traits
        covariates = study.covariates + genotype_covariates(cohort, options["condition"])
        stems = {trait.name: f".{name_part(trait.name)}" for trait in traits}
        writers = {name: outputs.main_table(f"{stem}.assoc.tsv") for name, stem in stems.items()}
        exports = {name: SsfWriter(outputs, f"{stem}.ssf.tsv") for name, stem in stems.items() if options["gwas_ssf"]}
        clump_files = {name: outputs.open(f"{stem}.clumps.tsv") for name, stem in stems.items() if options["clump"]}
        clumpers = {name: Clumper(cohort, ClumpRule(**limits)) for name in clump_files}
        results = associate(cohort, traits, covariates=covariates, method=method, runtime=run.runtime)
        for tables, block in zip(results, cohort.blocks(), strict=True):
            for name, table in tables.items():
                writers[name].write(table)
                if exports:
                    exports[name].write(table)
                if clumpers:
                    clumpers[name].add(block.indices, table)
        for trait in traits:
            if exports:
                exports[trait.name].finish(_ssf_metadata(trait, covariates, options))
            if clumpers:
                clumps = clumpers[trait.name].clumps()
                log.info("%s: %s.", trait.name, counted(clumps.height, "clump"))
                TableWriter(clump_files[trait.name]).write(clumps)


def _check_ssf_options(options: Options) -> None:
    if not options["gwas_ssf"]:
        if options["ssf_ancestry"] or options["ssf_technology"]:
            raise InputError("The --ssf-* options have no effect alone. Add --gwas-ssf ASSEMBLY.")
    elif options["gwas_ssf"].startswith("-"):
        raise InputError("--gwas-ssf needs the genome assembly, as in --gwas-ssf GRCh38.")
    elif options["interaction"] or options["model"] == "genotypic":
        raise InputError("GWAS-SSF holds one effect of an allele, so no --interaction or --model genotypic.")
    elif not (options["ssf_ancestry"] and options["ssf_technology"]):
        log.warning("The GWAS Catalog also needs --ssf-ancestry and --ssf-technology in the metadata.")


def _ssf_metadata(trait: "Trait", covariates: list["Covariate"], options: Options) -> dict[str, Any]:
    import numpy as np

    values = trait.values[~np.isnan([trait.values, *(column.values for column in covariates)]).any(axis=0)]
    samples = {
        "sample_ancestry_category": options["ssf_ancestry"],
        "sample_size": len(values),
        "case_control_study": trait.binary,
    }
    if trait.binary:
        samples |= {"case_count": int(values.sum()), "control_count": int((values == 0).sum())}
    notes = f"logistic regression, --test {options['test']}" if trait.binary else "linear regression"
    if options["pheno_quantile_normalize"] and not trait.binary:
        notes += " of the quantile-normalised trait"
    return {
        "trait_description": [trait.name],
        "author_notes": f"{options['model'].capitalize()} model; {notes}",
        "genome_assembly": options["gwas_ssf"],
        "genotyping_technology": options["ssf_technology"],
        "samples": [samples],
        "adjusted_covariates": [column.name for column in covariates],
    }
