"""Measure the memory of many predictions, and work out how fits would scale to many cores.

    python bench/scale.py [memory] [cores] [check]

`memory` needs Linux. `cores` and `check` need the table concrete, and `check` compares wall times,
so it needs two idle cores.
"""

import argparse
import warnings

import mlpselect as ms
from scale_parts import cores, memory

PARTS = {"memory": memory.run, "cores": cores.run, "check": cores.check}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    warnings.simplefilter("ignore", ms.SelectionWarning)
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
