"""Where the table leaves open what new rows will be like, the model is tested for each answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._core.problem import RowLists
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._runner.runner import Runner
from mlpselect._selection.refits import Contender, refit_on_folds
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._table.maps import OutputMap
from mlpselect._table.replicates import find_design
from mlpselect._table.table import Table
from mlpselect._validation.fold_loop import FoldLoop
from mlpselect._validation.folds import Folds
from mlpselect._validation.scores import Scores

FORWARD, BY_DESIGN = "forward", "by design"
# Each block of time is predicted from all before it. The first fit has two fifths of the rows.
_BLOCK_STARTS = (0.4, 0.55, 0.7, 0.85)
_FEWEST_DATED = 20  # samples, so that the first fit has eight
_MOST_DESIGN_FOLDS = 6


@dataclass(frozen=True, eq=False)
class FurtherTest:
    scores: Scores
    rows: str  # in words: what they stand for


def further_tests(
    table: Table,
    specs: Sequence[Spec],
    combine: Callable[[list[Scores]], Scores],
    outputs: OutputMap,
    options: Options,
    runner: Runner,
) -> dict[str, FurtherTest]:
    """By the name of the set. `combine` makes the model of its parts, and `outputs` is its map."""
    found = {}
    for name, rows, own, folds in _questions(table, table.input_columns(*specs), options):
        try:
            loop, parts = FoldLoop(own, folds, options.seed), [Contender(each) for each in specs]
            label = f"Testing {name}"
            refitted = refit_on_folds(loop, parts, options, runner, label, is_check=True)
        except InputError:  # the earlier rows lack an output, say
            continue
        found[name] = FurtherTest(_as_means(combine([e.scores for e in refitted]), outputs), rows)
    return found


def _questions(
    table: Table, columns: list[int], options: Options
) -> Iterator[tuple[str, str, Table, Folds]]:
    """Folds or groups that the caller gave have answered them already."""
    has_own_folds = isinstance(options.folds, tuple)
    if (options.order or not has_own_folds) and (folds := forward_folds(table)):
        yield FORWARD, "On later rows", table, folds
    is_open = not has_own_folds and table.by_row.groups is None
    if is_open and (design := find_design(table, columns)):
        rows = f"On new combinations of {listing(design.columns, 4, str)}"
        count = min(int(design.cells.max()) + 1, _MOST_DESIGN_FOLDS)
        places = np.random.default_rng([options.seed, 8]).permutation(design.cells.max() + 1)
        lists = RowLists.of(
            [np.flatnonzero(places[design.cells] % count == k) for k in range(count)]
        )
        yield BY_DESIGN, rows, replace(table, groups=design.cells), Folds(lists, lists)


def forward_folds(table: Table) -> Folds | None:
    """None unless enough samples have a time. A sample's is that of its first row."""
    if table.times is None:
        return None
    samples = table.sample_numbers
    firsts = np.full(samples.max() + 1, np.nan)
    np.fmin.at(firsts, samples, table.times)
    if len(known := firsts[~np.isnan(firsts)]) < _FEWEST_DATED:
        return None
    starts = np.unique(np.quantile(known, _BLOCK_STARTS, method="higher"))
    starts = starts[(known < starts[:, None]).mean(axis=1) >= _BLOCK_STARTS[0] / 2]
    blocks = np.searchsorted(starts, np.nan_to_num(firsts, nan=-np.inf), side="right")[samples]
    scored: list[Indices] = [np.flatnonzero(blocks == k + 1) for k in range(len(starts))]
    if not scored or len(np.unique(samples[blocks > 0])) < 2:
        return None
    later = [np.flatnonzero(blocks > k) for k in range(len(starts))]
    return Folds(RowLists.of(later), RowLists.of(scored))


def _as_means(scores: Scores, outputs: OutputMap) -> Scores:
    """By the model's own smearing: one that was learnt from these rows would hide their drift."""
    assert scores.centres is not None
    return replace(scores, predictions=outputs.mean_of(scores.centres))
