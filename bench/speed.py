"""Time mlpselect beside its peers.

    MLPSELECT_BENCH_DATA=FOLDER python bench/speed.py [PART ...]

Times are wall-clock, so leave the machine otherwise idle.
"""

import argparse
import warnings

from threadpoolctl import threadpool_limits

import mlpselect as ms
from scale_parts import predict
from speed_parts import held_out, limit, sampler, scale, selection, single_fit, whole_calls

PARTS = {
    "held-out": held_out.measure,
    "whole-calls": whole_calls.measure,
    "selection": selection.measure,
    "small": selection.measure_small,
    "single-fit": single_fit.measure,
    "limit": limit.measure,
    "sampler": sampler.measure,
    "predict": predict.measure,
    "newton": scale.measure_newton,
    "scale": scale.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore", ms.SelectionWarning)
    with threadpool_limits(1, user_api="blas"):
        for name in names:
            print(f"{name}\n\n{PARTS[name]()}\n", flush=True)


if __name__ == "__main__":
    main()
