"""Run the benchmarks and print a Markdown table for each suite."""

import argparse
import importlib
import os
import pkgutil
import sys
import traceback

from benchmarks import suites
from benchmarks.harness import HEADER


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--only", default="", help="run the jobs whose name contains this text")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for us and the peers")
    arguments = parser.parse_args()

    # Set before NumPy loads. The first two would hold the peers to a slower BLAS kernel.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[variable] = str(arguments.threads)

    disagreements = 0
    for name in arguments.suites or names:
        print(f"\n## {name}, {arguments.threads} threads\n\n{HEADER}", flush=True)
        for case in importlib.import_module(f"benchmarks.suites.{name}").cases():
            if arguments.only in case.job:
                try:
                    print(case.row(), flush=True)
                except AssertionError:  # The results differ. The other rows may still be of use.
                    traceback.print_exc()
                    disagreements += 1
    sys.exit(disagreements > 0)


if __name__ == "__main__":
    main()
