"""Run the benchmarks whose names contain any of the arguments; with none, all of them."""

import importlib
import sys
from pathlib import Path

from tests.bench.harness import BENCHMARKS, THREADS

for module in sorted(Path(__file__).parent.glob("bench_*.py")):
    importlib.import_module(f"tests.bench.{module.stem}")

if "openblas" not in str(next(Path("/usr/lib").glob("*/libblas.so.3"), Path("openblas")).resolve()):
    sys.exit("The system BLAS is not OpenBLAS, which makes PLINK several times slower. Install libopenblas0-pthread.")

print(f"Whole processes on {THREADS} threads.\n")
print(
    "| Work | genoscan | Peak memory | Peer | Peer's memory | Speed-up | Target |\n" + "|---" * 7 + "|",
    flush=True,
)
# The sweep has a table of its own, so it comes last.
for name, function in sorted(BENCHMARKS.items(), key=lambda item: item[0] == "sweep"):
    if any(word in name for word in sys.argv[1:] or [""]):
        function()
