"""What `train` settles before any blend: components, transforms, and the weight of filled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from knobs import K

from mlpselect._findings import Finding
from mlpselect._runner.plans import Plan, together
from mlpselect._selection import line_up
from mlpselect._selection.contest import Contest, required
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.inputs import count_of, scaling_for, with_best_count
from mlpselect._settings import complete
from mlpselect._spec import Spec
from mlpselect._table.doubts import discrete_outputs
from mlpselect._table.scaling import SKEWED, skewness
from mlpselect._table.schema import Schema
from mlpselect._table.table import Table

# A transform's worth is clear on so many rows, and folds.
_TRIAL_ROWS, _TRIAL_FOLDS = 200, 4
# Over a narrower ratio of largest to least, a log is all but a straight line.
_WIDE_RANGE = 3.0
# In U. Uneven noise alone seldom gains so much from a transform, and the blend allows for that.
_LARGE_GAIN = 0.4

_LEAST_TRUST = 0.01  # so that a region with only filled rows is still fitted


def reduction_for(contest: Contest) -> Plan[dict[str, Any]]:
    """The fields of the parts that read components: any scaling, and the count that suits a line."""
    linear = complete(line_up.SHRUNK_LINE, contest.options)
    steps = yield from scaling_for(contest, linear)
    count = count_of((yield from with_best_count(contest, linear._but(preprocess=steps))))
    network = complete(line_up.NETWORKS[0], contest.options)._but(preprocess=steps)
    best = yield from with_best_count(contest, network, count)
    return {"preprocess": steps, "components": best.components}


def choose_transforms(contest: Contest, specs: Sequence[Spec]) -> Plan[tuple[Any, list[Finding]]]:
    """A value for `transform`, which is the option's if that is set, and notes of the choice."""
    table, options = contest.table, contest.options
    if options.transform is not None or len(table.free_outputs) < len(table.outputs.names):
        return options.transform, []
    kinds = tuple(
        (yield from together([_transform_for(contest, j, specs) for j in table.free_outputs]))
    )
    pairs = zip(table.outputs.names, kinds, strict=True)
    chosen = [Finding("transform_chosen", name=name, kind=k) for name, k in pairs if k != "none"]
    return (kinds if len(set(kinds)) > 1 else kinds[0]) if chosen else None, chosen


def _transform_for(contest: Contest, j: int, specs: Sequence[Spec]) -> Plan[str]:
    """The transform of one output: the best of these candidates with it meets the best without."""
    table, is_measured = contest.table, ~np.isnan(contest.table.y[:, j])
    name, y = table.outputs.names[j], table.y[is_measured, j]
    kind = "yeo-johnson" if abs(skewness(y)) > SKEWED else "none"
    if y.min() > 0 and y.max() > _WIDE_RANGE * y.min() and skewness(y) > 0:
        kind = "log"
    if kind == "none" or name in discrete_outputs(table):
        return "none"
    alone = replace(
        table, y=table.y[:, [j]], limits=None, outputs=Schema((name,), (None,), True, False)
    )
    rows = np.random.default_rng([contest.options.seed, 7]).permutation(np.flatnonzero(is_measured))
    alone = alone.subset(np.sort(rows[: K("TR", _TRIAL_ROWS)]))
    folds = max(min(_TRIAL_FOLDS, alone.n_samples), 2)
    own = Contest(alone, replace(contest.options, folds=folds), specs)
    own.may_stop, own.is_brief, own.has_light_folds = contest.may_stop, True, True
    sides = [[own.describe(spec._but(transform=each)) for spec in specs] for each in (None, kind)]
    yield from own.score([*sides[0], *sides[1]], "Trying a transform")
    plain, bent = (
        max((e.best_known for e in side if e.is_scored), key=lambda s: s.u, default=None)
        for side in sides
    )
    if not (plain and bent):
        return "none"
    (gain, error), (lead, lead_error) = bent.lead_over(plain), bent.lead_over(plain, "rmse")
    is_as_accurate = lead > (-TOLD_APART * lead_error if gain > K("LG", _LARGE_GAIN) else 0)
    return kind if gain > TOLD_APART * error and is_as_accurate else "none"


def with_trust(contest: Contest, spec: Spec) -> Plan[Table]:
    """The table with a factor for the weight of each row whose inputs were filled in.

    It is the noise variance, over that plus the variance that the row's gaps give its prediction.
    """
    table, law = contest.table, contest.table.input_law
    rows, trust = law.lacking(table.given_x), np.ones(len(table))
    for _ in range(3):  # the first fit takes the misfit of filled rows for noise
        own = Contest(table, contest.options, [spec])
        yield from own.fit([entry := own.describe(spec)], "Weighing rows with missing inputs")
        predictor = replace(required(entry).fit, input_law=law)
        ((_, centres),) = predictor.possible_centres(table.given_x[rows])
        # The fit's noise is that of a row of mean weight, not of a whole row.
        ratios = (centres.var(axis=0) / np.diag(predictor.typical_noise) / trust.mean()).mean(
            axis=1
        )
        trust = np.ones(len(table))
        trust[rows] = np.maximum(1 / (1 + ratios), _LEAST_TRUST)
        table = replace(table, trust=trust)
    return table
