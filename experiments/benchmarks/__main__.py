"""Measure speed and accuracy: `python experiments/benchmarks --data data/metalica [PART ...]`.

It needs the package's test extra, and `metalica-grid fetch all --out data`. Some parts also read
the folders `inputs`, `cohorts`, `designs` and `miic` beside `--data`, and `simulators` a level up.
What needs a file that cannot be fetched is left out without it, as docs/public-data.md explains.
It exits with 1 if two sides disagree, or an error rate is too high.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

PARTS = (
    "ratios",
    "large",
    "interfaces",
    "scale",
    "reading",
    "evidence",
    "rules",
    "effects",
    "communities",
    "forecast",
    "designs",
    "knowledge",
    "calibration",
    "learners",
    "miic",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument("--data", type=Path, required=True, help="the data folder's metalica")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is no folder. Run: metalica-grid fetch all --out data")

    # Before NumPy loads, so that both sides of every ratio get one thread.
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
    sys.path.append(str(Path(__file__).parents[2] / "tests" / "support"))  # the oracles
    agreed = [
        import_module(part).main(arguments.data.absolute()) for part in arguments.parts or PARTS
    ]
    sys.exit(0 if all(agreed) else 1)
