"""Each entry of the table in docs/tables.md is the limit that the code enforces, and vice versa."""

import re
from pathlib import Path

from mlpselect import _checks as checks
from mlpselect._files import reading
from mlpselect._storage import container, model_records
from mlpselect._table import schema
from mlpselect._validation import kennard_stone

PAGE = (Path(__file__).parents[2] / "docs/tables.md").read_text("utf-8")
UNITS = {"": 1, "MiB": 2**20, "GiB": 2**30}
# The words of an entry, for each limit in _checks.py.
WORDS = {
    "MAX_ROWS": "Rows (at least 3)",
    "MAX_COLUMNS": "Input columns",
    "MAX_CELLS": "Rows × columns",
    "MAX_OUTPUTS": "Outputs",
    "MAX_REDUCED_OUTPUTS": "those of `train`",
    "MAX_STEPS": "Steps of `preprocess`",
    "MAX_LAYERS": "Hidden layers",
    "MAX_UNITS": "units in one",
    "MAX_WEIGHTS": "Weights of a network",
    "MAX_DEGREE": "A polynomial's degree",
    "MAX_TERMS": "its terms",
    "MAX_FACTORS": "Factors of PLS",
    "MAX_BANDS": "`bands`",
    "MAX_PROCESS_INPUTS": "Inputs of a Gaussian process",
    "MAX_CANDIDATES": "Candidates",
    "MAX_STARTS": "`starts`",
    "MAX_MODES": "`max_modes`",
    "MAX_REPEATS": "`repeats`",
    "MAX_THREADS": "`threads` or `workers`",
    "MAX_LISTED_FOLDS": "Explicit pairs in `folds`",
    "MAX_OUTER_FOLDS": "Outer folds of `assess`",
    "MAX_ELIMINATED": "Inputs of `eliminate_inputs`",
    "MAX_ESTIMATED_UNITS": "`max_units` of `estimate_units`",
    "MAX_DRAWN_VALUES": (
        "Values drawn by one call of `sample`, `sample_weights` or `sample_precision`"
    ),
    "MAX_MAGNITUDE": "A value above",
    "MIN_SPREAD": "varies by less than",
}
ELSEWHERE = {
    "Levels of a categorical input": schema.MAX_LEVELS,
    "A table's file, or a workbook once unpacked": reading.MAX_BYTES,
    "Rows of `kennard_stone`": kennard_stone.MAX_ROWS,
    "A [model file](deploying.md#the-model-file)'s header": container.MAX_HEADER_BYTES,
    "its numbers": container.MAX_NUMBERS,
    "its networks": model_records.MAX_MEMBERS,
}


def enforced():
    named = {
        WORDS.get(name, name): value
        for name, value in vars(checks).items()
        if name.startswith(("MAX_", "MIN_"))
    }
    return named | ELSEWHERE


def stated(page):
    table = page.partition("| What | At most |\n|---|---|\n")[2].partition("\n\n")[0]
    entries = re.findall(r"(A value above|varies by less than) (1e-?\d+)", page)
    for what, most in re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE):
        entries += zip(what.split("; "), most.split("; "), strict=True)
    sizes = {what: most.replace(",", "").partition(" ") for what, most in entries}
    assert len(sizes) == len(entries), "two entries have the same words"
    return {what: float(number) * UNITS[unit] for what, (number, _, unit) in sizes.items()}


def test_the_docs_state_every_limit():
    assert stated(PAGE) == enforced()


def test_a_number_that_belongs_to_another_limit_or_a_lost_row_is_noticed():
    for right, wrong in [
        ("| Candidates | 1,000 |", "| Candidates | 10,000 |"),
        ("| 16; 1,000 |", "| 1,000; 16 |"),
        ("| Factors of PLS | 200 |\n", ""),
    ]:
        assert right in PAGE
        assert stated(PAGE.replace(right, wrong)) != stated(PAGE)
