"""A network as a list of operations."""

from __future__ import annotations

from dataclasses import replace

from mlpselect._operations import Affine, Operation, Tanh
from mlpselect._predictive.leverage import Leverage
from mlpselect._predictive.member import Member


def operations(member: Member) -> list[Operation]:
    """A logistic unit is written as (1 + tanh(s / 2)) / 2."""
    layers = member.layers
    for i in range(len(layers) - 1) if member.activation == "logistic" else []:
        (weights, biases), (next_weights, next_biases) = layers[i : i + 2]
        layers[i] = weights / 2, biases / 2
        layers[i + 1] = next_weights / 2, next_biases + next_weights.sum(axis=0) / 2
    steps: list[Operation] = [Affine(*layers[0])]
    for layer in layers[1:]:
        steps += [Tanh(), Affine(*layer)]
    return steps


def probe_operations(leverage: Leverage) -> list[list[Operation]]:
    """For each probe, how it changes the leading member's operations."""
    return [operations(replace(leverage.member, theta=probe)) for probe in leverage.probes.T]
