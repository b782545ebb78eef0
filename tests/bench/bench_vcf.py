from tests.bench.harness import FOLDER, THREADS, benchmark, cohort, compare, run_once


def exported(samples, variants):
    prefix = cohort(samples, variants)
    for suffix, kind in ((".vcf.gz", "vcf bgz"), (".bcf", "bcf")):
        if not (FOLDER / f"{prefix}{suffix}").exists():
            run_once(f"plink2 --bfile {prefix} --export {kind} id-paste=iid --out {prefix}")
    return prefix


def conversion(path):
    return f"qc --vcf {path} --make-bed --threads {THREADS} --out out"


@benchmark
def vcf_import():
    prefix, work = exported(20_000, 4546), "to .bed with `qc`, 20,000 x 4,546"
    plink = f"--make-bed --threads {THREADS} --out out"
    bcftools = f"bcftools view -Ou --threads {THREADS} -o /dev/null {prefix}.vcf.gz"
    compare(f"VCF {work}", conversion(f"{prefix}.vcf.gz"), bcftools, "1x")
    compare(f"VCF {work}", conversion(f"{prefix}.vcf.gz"), f"plink2 --vcf {prefix}.vcf.gz {plink}")
    compare(f"BCF {work}", conversion(f"{prefix}.bcf"), f"plink2 --bcf {prefix}.bcf {plink}")


@benchmark
def vcf_memory():
    for variants in (100_000, 1_000_000):
        compare(f"VCF to .bed, 500 x {variants:,}", conversion(f"{exported(500, variants)}.vcf.gz"), target="flat")
