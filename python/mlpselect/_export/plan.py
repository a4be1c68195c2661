"""A mixture reduced to the few operations that both exports carry out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._model.disclosure import disclosures
from mlpselect._model.domain.distance import Domain
from mlpselect._model.domain.leverage import Leverage, whitening
from mlpselect._model.trained import Trained
from mlpselect._operations import Affine, Divide, Operation
from mlpselect._predictors.forecast import reach_of
from mlpselect._predictors.member import Member
from mlpselect._predictors.mixture import Mixture
from mlpselect._table.inputs import InputMap
from mlpselect._table.outputs import OutputMap
from mlpselect._table.schema import Levels
from mlpselect._table.spectra import filter_matrix
from mlpselect._table.transforms import Transform


@dataclass(frozen=True, eq=False)
class Reading:
    """Takes x[sources], or where `codes` is not 0 whether it equals that; then steps, less centre.

    A step is None for SNV, or the taps of a filter: a column for each place in its window.
    """

    sources: Indices
    codes: Indices
    steps: list[Floats | None]
    centre: Floats
    warp: Transform | None = None  # comes before the steps


@dataclass(frozen=True, eq=False)
class Branch:
    """The members that read the same values."""

    reading: Reading
    projection: Floats | None
    members: list[list[Operation]]


@dataclass(frozen=True, eq=False)
class Part:
    """The average of a mixture's members, times a weight for each output."""

    branches: list[Branch]
    shares: Floats  # of the members, branch after branch
    reach: Floats | None
    weights: Floats


@dataclass(frozen=True, eq=False)
class Probes:
    """Changes of the leading member, which is the first of the first part.

    Each has that member's operations, with the change of the weights in place of the weights.
    The outputs' changes, times `whitening`, have the leverage as their joint length.
    """

    changes: list[list[Operation]]
    whitening: Floats
    limit: float


@dataclass(frozen=True, eq=False)
class Plan:
    description: str
    notes: list[str]  # what the members want a reader of the file to know
    input_names: list[str]
    levels: list[Levels]
    output_names: tuple[str, ...]
    parts: list[Part]  # they add up
    outputs: OutputMap
    domain: Domain
    domain_reading: Reading
    constants_reading: Reading
    probes: Probes | None


def plan_of(trained: Trained) -> Plan:
    schema, domain, count = trained.inputs, trained.domain.get(), len(trained.predictor.members)
    what = str(trained.spec) if count == 1 else f"a mix of {count} fits (leading: {trained.spec})"
    return Plan(
        description=f"{what}, trained on {trained.n_rows} rows",
        notes=disclosures(trained),
        input_names=[schema.names[j] for j in trained.used_inputs],
        levels=[schema.levels[j] for j in trained.used_inputs],
        output_names=trained.outputs.names,
        parts=[_part(trained, *each) for each in trained.predictor.weighted_parts],
        outputs=trained.predictor.outputs,
        domain=domain,
        domain_reading=_reading(trained, domain.columns, domain.steps, domain.centre),
        constants_reading=_reading(trained, domain.constant_columns, (), domain.constants),
        probes=_probes(domain.leverage),
    )


def _part(trained: Trained, mixture: Mixture, weights: Floats) -> Part:
    members: dict[InputMap, list[Member]] = {}
    for member in mixture.members:
        members.setdefault(member.inputs, []).append(member)
    shares = dict(zip(mixture.members, mixture.shares, strict=True))
    return Part(
        [_branch(trained, inputs, each) for inputs, each in members.items()],
        np.array([shares[member] for each in members.values() for member in each]),
        reach_of(mixture.law, mixture.shares, mixture.noise),
        weights,
    )


def _probes(leverage: Leverage | None) -> Probes | None:
    if leverage is None:
        return None
    leader = leverage.member
    changed = (replace(leader, theta=probe) for probe in leverage.probes.T)
    return Probes(
        [_unscaled(leader.inputs, each.operations()) for each in changed],
        whitening(leader) / math.sqrt(len(leader.covariance)),
        leverage.limit,
    )


def _reading(trained: Trained, columns: Indices, steps: Sequence[str], centre: Floats) -> Reading:
    owners = trained.inputs.owners
    place = {column: i for i, column in enumerate(trained.used_inputs)}
    categorical = np.array([levels is not None for levels in trained.inputs.levels])[owners]
    codes = (np.arange(len(owners)) - np.searchsorted(owners, owners) + 1) * categorical
    return Reading(
        np.array([place[owner] for owner in owners[columns]], dtype=np.intp),
        codes[columns],
        [None if step == "snv" else filter_matrix(step, int(step.split(":")[1])) for step in steps],
        centre,
    )


def _branch(trained: Trained, inputs: InputMap, members: list[Member]) -> Branch:
    lists = [member.operations() for member in members]
    if inputs.width:
        reading = _reading(trained, inputs.columns, inputs.steps, inputs.centre)
        return Branch(
            replace(reading, warp=inputs.warp),
            inputs.directions,
            [_unscaled(inputs, each) for each in lists],
        )
    # No input varied. Neither target has empty arrays, so read one in vain.
    first, nothing = np.zeros(1, dtype=np.intp), np.zeros((1, 0))
    for i, member in enumerate(members):
        if not isinstance(lists[i][0], Affine):
            lists[i] = [Affine(nothing, member.outputs(nothing)[0])]
    reading = Reading(first, first, [], np.zeros(1))
    return Branch(reading, None, [_unscaled(inputs, each) for each in lists])


def _unscaled(inputs: InputMap, steps: list[Operation]) -> list[Operation]:
    """The same function, of inputs that have not been divided by their scale."""
    first, *later = steps
    if not isinstance(first, Affine):
        return [Divide(inputs.scale), *steps]
    if not inputs.width:
        return [Affine(np.zeros((1, len(first.biases))), first.biases), *later]
    return [Affine(first.weights / inputs.scale[:, None], first.biases), *later]
