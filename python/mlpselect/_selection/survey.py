"""What `train` settles before any blend: components, transforms, and the weight of filled rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._findings import Finding
from mlpselect._runner.plans import Plan, together
from mlpselect._selection import line_up
from mlpselect._selection.contest import Contest, required
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.inputs import components_finding, count_of, scaling_for, with_best_count
from mlpselect._settings import complete
from mlpselect._spec import SCALE, UNSKEW, Spec
from mlpselect._table.doubts import discrete_outputs
from mlpselect._table.maps import encoded_columns
from mlpselect._table.scaling import SKEWED, fit_unskewing, skewness
from mlpselect._table.schema import Schema
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores

# A pilot's verdict on a transform is clear by then.
_PILOT_ROWS = 500
# An output is worth a trial if it is skewed, or its largest value is this many times its least.
_WIDE_RANGE = 30.0
# The models weigh each input themselves, which takes rows and time. Beyond this many, they read
# components.
_MOST_INPUTS = 150

_LEAST_TRUST = 0.01  # so that a region with only filled rows is still fitted


@dataclass(frozen=True)
class Survey:
    fields: dict[str, Any]  # for all parts of the blend
    is_wide: bool
    findings: tuple[Finding, ...]
    is_skewed: bool = False  # and it was open whether to even the inputs out

    def for_a_line(self, spec: Spec) -> Spec:
        """The linear model with no transform, but with components if the columns are too many."""
        count = self.fields.get("components")
        if self.fields.get("preprocess") == (SCALE,):
            spec = spec._but(preprocess=SCALE)
        return spec._but(components=count) if count and "components" in spec._options() else spec


def survey(contest: Contest) -> Plan[Survey]:
    """The fields that all parts of the blend get, as far as the options leave them open."""
    table, options = contest.table, contest.options
    pilot, linear = complete(line_up.PILOT, options), complete(line_up.LINEAR[1], options)
    fields: dict[str, Any] = {}
    findings: list[Finding] = []
    is_wide = len(encoded_columns(table, pilot)) > _MOST_INPUTS
    if options.components == "auto" or (is_wide and options.components is None):
        if (steps := (yield from scaling_for(contest, linear))) != linear.preprocess:
            fields["preprocess"] = steps
            linear, pilot = linear._but(preprocess=steps), pilot._but(preprocess=steps)
        reduced = yield from with_best_count(contest, linear)
        reduced = yield from with_best_count(contest, pilot, count_of(reduced))
        fields["components"] = reduced.components
        findings.append(components_finding(table, reduced))
    pilot = pilot._but(**fields)
    rows = _pilot_rows(contest)
    names = _skewed_inputs(table, pilot) if options.preprocess is None and not fields else []
    if names:
        plain, even = yield from _trial(
            contest, table.subset(rows), pilot, pilot._but(preprocess=UNSKEW)
        )
        fields |= {"preprocess": (UNSKEW,)} if even.u > plain.u else {}
    chosen: list[Finding] = []
    if options.transform is None:
        transform, chosen = yield from choose_transforms(contest, pilot._but(**fields))
        fields |= {"transform": transform} if transform else {}
    # Undoing a transform makes a trend exponential, which a skewed input's far rows would ride.
    if names and (fields.get("transform") or options.transform not in (None, "none")):
        fields["preprocess"] = (UNSKEW,)
    if names and "preprocess" in fields:
        findings.append(Finding("inputs_unskewed", names=names))
    findings += chosen
    return Survey(fields, is_wide, tuple(findings), bool(names))


def choose_transforms(contest: Contest, pilot: Spec) -> Plan[tuple[Any, list[Finding]]]:
    """A value for `transform`, which is the option's if that is set, and notes of the choice."""
    table, options = contest.table, contest.options
    if options.transform is not None or len(table.free_outputs) < len(table.outputs.names):
        return options.transform, []
    kinds = tuple(
        (yield from together([_transform_for(contest, j, pilot) for j in table.free_outputs]))
    )
    pairs = zip(table.outputs.names, kinds, strict=True)
    chosen = [Finding("transform_chosen", name=name, kind=k) for name, k in pairs if k != "none"]
    return (kinds if len(set(kinds)) > 1 else kinds[0]) if chosen else None, chosen


def _pilot_rows(contest: Contest) -> Indices:
    generator = np.random.default_rng([contest.options.seed, 7])
    return np.sort(generator.permutation(len(contest.table))[:_PILOT_ROWS])


def _skewed_inputs(table: Table, spec: Spec) -> list[str]:
    columns = encoded_columns(table, spec)
    warp = fit_unskewing(table.x[:, columns])
    owners = table.inputs.owners[columns[warp.power != 1]] if warp else []
    return [table.inputs.names[j] for j in owners]


def _transform_for(contest: Contest, j: int, pilot: Spec) -> Plan[str]:
    """The transform of one output.

    It must lower the error too: noise that merely grows needs none.
    """
    table, y = contest.table, contest.table.y[~np.isnan(contest.table.y[:, j]), j]
    name, skew = table.outputs.names[j], skewness(y)
    kind = "yeo-johnson" if abs(skew) > SKEWED else "none"
    if y.min() > 0 and (skew > SKEWED or y.max() > _WIDE_RANGE * y.min()):
        kind = "log"
    if kind == "none" or name in discrete_outputs(table):
        return "none"
    alone = replace(
        table, y=table.y[:, [j]], limits=None, outputs=Schema((name,), (None,), True, False)
    )
    rows = _pilot_rows(contest)
    alone = alone.subset(rows[~np.isnan(alone.y[rows, 0])])
    plain, bent = yield from _trial(contest, alone, pilot, pilot._but(transform=kind))
    gain, error = bent.lead_over(plain)
    return (
        kind if gain > TOLD_APART * error and bent.merit("rmse") > plain.merit("rmse") else "none"
    )


def _trial(contest: Contest, table: Table, *specs: Spec) -> Plan[list[Scores]]:
    """Scores on folds of their own, since the table may be a part of the contest's."""
    own = Contest(table, replace(contest.options, folds=None), specs)
    own.may_stop, own.is_brief = contest.may_stop, contest.is_brief
    return own.trial(specs, "Looking at the table")


def with_trust(contest: Contest, pilot: Spec) -> Plan[Table]:
    """The table with a factor for the weight of each row whose inputs were filled in.

    It is the noise variance, over that plus the variance that the row's gaps give its prediction.
    """
    table, law = contest.table, contest.table.input_law
    rows, trust = law.lacking(table.given_x), np.ones(len(table))
    for _ in range(3):  # the first pilot takes the misfit of filled rows for noise
        own = Contest(table, contest.options, [pilot])
        yield from own.fit([entry := own.describe(pilot)], "Weighing rows with missing inputs")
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
