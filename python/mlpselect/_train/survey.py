"""What `train` makes of a table before any blend: components, and transforms on either side."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines import line_up
from mlpselect._findings import Finding
from mlpselect._selection import components
from mlpselect._selection.contest import Contest
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.refits import Contender
from mlpselect._spec.candidates import SCALE, UNSKEW, Spec
from mlpselect._spec.options import complete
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
# The engines weigh each input themselves, which takes rows and time. Beyond this many, they read
# components.
_MOST_INPUTS = 150


@dataclass(frozen=True)
class Survey:
    fields: dict[str, Any]  # for all parts of the blend
    is_wide: bool
    findings: tuple[Finding, ...]
    is_skewed: bool = False  # and it was open whether to even the inputs out

    def applied_to(self, spec: Spec) -> Spec:
        return spec._but(**{n: v for n, v in self.fields.items() if n in spec._options()})

    def for_a_line(self, spec: Spec) -> Spec:
        """With no transform, but with components where the columns are too many."""
        count = self.fields.get("components")
        if self.fields.get("preprocess") == (SCALE,):
            spec = spec._but(preprocess=SCALE)
        return spec._but(components=count) if count and "components" in spec._options() else spec


def survey(contest: Contest) -> Survey:
    """It leaves alone what the options settle."""
    table, options = contest.table, contest.options
    pilot, linear = complete(line_up.PILOT, options), complete(line_up.LINEAR[1], options)
    fields: dict[str, Any] = {}
    findings: list[Finding] = []
    is_wide = (
        components.holds_spectra(contest, pilot)
        or len(encoded_columns(table, pilot)) > _MOST_INPUTS
    )
    if options.components == "auto" or (is_wide and options.components is None):
        if (steps := components.scaling_for(contest, linear)) != linear.preprocess:
            fields["preprocess"] = steps
            linear, pilot = linear._but(preprocess=steps), pilot._but(preprocess=steps)
        reduced = components.with_best_count(contest, linear)
        reduced = components.with_best_count(contest, pilot, components.count_of(reduced))
        fields["components"] = reduced.components
        findings.append(components.components_finding(contest, reduced))
    pilot = pilot._but(**fields)
    rows = _pilot_rows(contest)
    names = _skewed_inputs(table, pilot) if options.preprocess is None and not fields else []
    if names:
        plain, even = _trial(contest, table.subset(rows), pilot, pilot._but(preprocess=UNSKEW))
        fields |= {"preprocess": (UNSKEW,)} if even.u > plain.u else {}
    chosen: list[Finding] = []
    if options.transform is None:
        transform, chosen = choose_transforms(contest, pilot._but(**fields))
        fields |= {"transform": transform} if transform else {}
    # Undoing a transform makes a trend exponential, which a skewed input's far rows would ride.
    if names and (fields.get("transform") or options.transform not in (None, "none")):
        fields["preprocess"] = (UNSKEW,)
    if names and "preprocess" in fields:
        findings.append(Finding("inputs_unskewed", names=names))
    findings += chosen
    return Survey(fields, is_wide, tuple(findings), bool(names))


def choose_transforms(contest: Contest, pilot: Spec) -> tuple[Any, list[Finding]]:
    """A value for `transform`: the option's, if that is set."""
    table, options = contest.table, contest.options
    if options.transform is not None or len(table.free_outputs) < len(table.outputs.names):
        return options.transform, []
    kinds = tuple(_transforms(contest, table.subset(_pilot_rows(contest)), pilot))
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


def _transforms(contest: Contest, table: Table, pilot: Spec) -> Iterator[str]:
    """A transform must lower the error too: noise that merely grows needs none."""
    discrete = discrete_outputs(contest.table)
    for j, name in enumerate(table.outputs.names):
        y = contest.table.y[:, j]
        kind = "none" if name in discrete else _kind_to_try(y[~np.isnan(y)])
        if kind != "none":
            alone = replace(
                table, y=table.y[:, [j]], limits=None, outputs=Schema((name,), (None,), True, False)
            )
            alone = alone.subset(np.flatnonzero(~np.isnan(alone.y[:, 0])))
            plain, bent = _trial(contest, alone, pilot, pilot._but(transform=kind))
            gain, error = bent.lead_over(plain)
            loss = plain.merit("rmse") - bent.merit("rmse")
            kind = kind if gain > TOLD_APART * error and loss < 0 else "none"
        yield kind


def _kind_to_try(y: Floats) -> str:
    skew = skewness(y)
    if y.min() > 0 and (skew > SKEWED or y.max() > _WIDE_RANGE * y.min()):
        return "log"
    return "yeo-johnson" if abs(skew) > SKEWED else "none"


def _trial(contest: Contest, table: Table, *specs: Spec) -> list[Scores]:
    """On folds of its own, since the table may be a part of the contest's."""
    own = Contest(
        table, replace(contest.options, folds=None, executor=None, checkpoint=None), specs
    )
    own.runner = contest.runner
    return [each.scores for each in own.refit(list(map(Contender, specs)), "Looking at the table")]
