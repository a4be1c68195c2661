"""Each candidate's flags: what was found, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlpselect._engines.base import Engine, Fitted, Size
from mlpselect._findings import Finding
from mlpselect._selection.contest import Entry
from mlpselect._selection.decision import TOLD_APART
from mlpselect._table.replicates import distinct_rows
from mlpselect._table.table import Table
from mlpselect._verdict.score_flags import few_rows_dominate

_NOISE_FREE = 1e-8  # variance, as a share of the output's
# In log density for each row. One unit is a factor e in the density.
_FLATTERY = 0.5
_NOTICEABLE = 0.05


def own_flags(entry: Entry, discrete: list[str]) -> Iterator[Finding]:
    """The flags that need no other candidate."""
    if entry.obstacle:
        yield entry.obstacle
    elif entry.is_passed_over:
        return
    elif entry.scores is None or entry.fitted is None:
        yield Finding("not_reached")
    elif not entry.has_finite_score:
        yield Finding("not_finite")
    elif entry.engine.traits.competes:
        if entry.is_nearly_saturated:
            free = entry.size.free_weights
            yield Finding("nearly_saturated", free=free, distinct=entry.distinct_rows)
        yield from entry.engine.findings(entry.fitted, entry.scores)
        if entry.fresh and _has_poor_fit(entry):
            yield Finding("poor_fit", fresh=entry.fresh.u, warm=entry.scores.u)
        yield from _noise_free(entry.fitted)
        if discrete:
            yield Finding("few_distinct_outputs", names=discrete)
        yield from few_rows_dominate(entry.fresh or entry.scores, entry.spec.noise)
        yield from _optimistic(entry, bool(discrete))


def fit_flags(fitted: Fitted, engine: Engine, size: Size, table: Table) -> list[Finding]:
    """Those of a candidate that is fitted but not scored."""
    distinct = distinct_rows(table, fitted.data.rows.x).max() + 1
    if size.free_weights >= distinct:
        return [Finding("saturated.fit", free=size.free_weights, distinct=distinct)]
    return list(engine.findings(fitted, None)) or list(_noise_free(fitted))


def _has_poor_fit(entry: Entry) -> bool:
    """Warm scores flatter, so fresh folds beat them only by reaching modes that the fit missed."""
    warm, fresh = entry.warm, entry.fresh
    if not (warm and fresh and np.array_equal(warm.tally.rows, fresh.tally.rows)):
        return False
    lead, error = fresh.lead_over(warm)
    return not entry.is_linear and lead > max(TOLD_APART * error, _NOTICEABLE)


def _noise_free(fitted: Fitted) -> Iterator[Finding]:
    if np.linalg.eigvalsh(fitted.predictor.members[0].covariance)[0] < _NOISE_FREE:
        yield Finding("noise_free")


def _optimistic(entry: Entry, has_discrete_outputs: bool) -> Iterator[Finding]:
    assert entry.scores
    stated, is_warm = entry.fresh or entry.scores, entry.engine.traits.folds.has_warm_refits
    if entry.scores.u - stated.u > _FLATTERY:
        yield Finding("optimistic.falls", warm=entry.scores.u, fresh=stated.u, is_warm=is_warm)
    elif stated.u_se > _FLATTERY:
        yield Finding("optimistic.unsure", error=stated.u_se, is_warm=is_warm)
    elif has_discrete_outputs and not entry.is_linear:
        yield Finding("optimistic.discrete", is_warm=is_warm)
    elif entry.fresh is None and entry.is_nearly_saturated:
        yield Finding("optimistic.unchecked", is_warm=is_warm)


def flags_from_test_rows(entry: Entry, tested: float | None) -> Iterator[Finding]:
    stated = entry.fresh or entry.warm
    if stated and tested is not None and not stated.u - tested <= 2 * _FLATTERY:
        yield Finding("optimistic.test", stated=stated.u, tested=tested)


def set_aside_findings(entries: Sequence[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    if saturated := [labels[entry] for entry in entries if entry.is_saturated]:
        yield Finding("saturated.some", labels=saturated)
    by_reason: dict[str, list[str]] = {}
    for entry in entries:
        if entry.obstacle and not entry.is_saturated:
            by_reason.setdefault(str(entry.obstacle.values["reason"]), []).append(labels[entry])
    for reason, own in by_reason.items():
        yield Finding("not_fitted.some", labels=own, reason=reason)
    if failed := [labels[e] for e in entries if e.fitted and e.scores and not e.has_finite_score]:
        yield Finding("not_finite.some", labels=failed)
