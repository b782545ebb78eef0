"""Genotype formats that genoscan does not read, and the PLINK 2 commands that convert them."""

import shlex
from pathlib import Path

from genoscan.errors import InputError

_TO_VCF = ["--export", "vcf", "bgz", "vcf-dosage=DS", "id-paste=iid"]


def refuse_other_format(path: Path) -> None:
    """Stop if `path` is, or is the prefix of, a .pgen fileset or a BGEN file."""
    for suffix in (".pgen", ".pvar.zst", ".pvar", ".psam"):
        prefix = str(path).removesuffix(suffix) if path.name.endswith(suffix) or not path.exists() else ""
        if prefix and Path(f"{prefix}.pgen").is_file():
            raise pgen_error(prefix)
    for file in (path, Path(f"{path}.bgen")):
        if file.is_file():
            with file.open("rb") as opened:
                if file.suffix == ".bgen" or opened.read(20)[16:] == b"bgen":
                    raise bgen_error(str(file))
            return


def pgen_error(prefix: str) -> InputError:
    prefix = _as_argument(prefix.removesuffix(".pgen"))
    compressed = ["vzs"] if Path(f"{prefix}.pvar.zst").exists() else []
    command = ["plink2", "--pfile", prefix, *compressed, "--make-bed", "--out", f"{prefix}.converted"]
    return InputError(
        f"{prefix}.pgen is in PLINK 2's own format. Convert it for --bfile with the command below. To keep dosages or "
        f"multiallelic variants, put {' '.join(_TO_VCF)} for --make-bed and use --vcf. Run: {shlex.join(command)}"
    )


def bgen_error(file: str) -> InputError:
    file = _as_argument(file)
    prefix = file.removesuffix(".bgen")
    samples = ["--sample", f"{prefix}.sample"] if Path(f"{prefix}.sample").exists() else []
    command = ["plink2", "--bgen", file, "ref-first", *samples, *_TO_VCF, "--out", f"{prefix}.converted"]
    return InputError(
        f"{file} is a BGEN file. Convert it for --vcf with --dosage DS, putting ref-last for ref-first if its second "
        f"allele is the reference. Run: {shlex.join(command)}"
    )


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
