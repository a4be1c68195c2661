"""Writes the table of options in docs/reference.md from their declarations. Run it as a script."""

import re
from pathlib import Path

from mlpselect._settings import DECLARED

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
HEADER = "| Option | Meaning | Default |\n|---|---|---|\n"
# Where the manual says more than an option's help.
EXPLAINED = {
    "prior": "select.md#which-prior",
    "max_modes": "method.md#modes",
    "bands": "spectra.md",
    "inputs": "tables.md#naming-columns",
    "preprocess": "spectra.md#preprocessing",
    "components": "spectra.md#components",
    "transform": "select.md#transforms",
    "noise": "select.md#student-noise",
    "folds": "results.md#the-splits-of-chemometrics",
    "refit": "method.md#three-ways-to-refit",
    "leave_out": "tables.md#sample-names",
    "ranges": "spectra.md#ranges-and-gaps",
    "order": "results.md#what-the-score-holds-for",
    "missing": "tables.md#missing-codes-and-detection-limits",
    "executor": "long-runs.md#executors",
    "checkpoint": "long-runs.md#checkpoints",
    "time_budget": "long-runs.md#time-budgets",
}


def row(name, option):
    """A default that depends on the run is described in brackets at the end of the help."""
    meaning, _, described = option.metadata["help"].removesuffix("]").partition(" [")
    meaning = re.sub(r"(?<!\w)'[^' ]+'", r"`\g<0>`", meaning)
    default = (described or "none") if option.default is None else f"`{option.default!r}`"
    label = f"[`{name}`]({EXPLAINED[name]})" if name in EXPLAINED else f"`{name}`"
    return f"| {label} | {meaning} | {default} |\n"


def renewed(page):
    before, _, rest = page.partition(HEADER)
    rows = "".join(row(name, option) for name, option in DECLARED.items())
    return before + HEADER + rows + "\n" + rest.partition("\n\n")[2]


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text("utf-8")), "utf-8")
