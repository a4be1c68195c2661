"""Compact models are made by `Model.compact`, from another model and not from a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from mlpselect._core.problem import count_weights
from mlpselect._engines.base import Engine, Request
from mlpselect._engines.networks import read_hidden
from mlpselect._errors import InputError
from mlpselect._predictors.compact import CompactMember, bare_network
from mlpselect._predictors.network import NetworkMember
from mlpselect._runner.runner import Runner
from mlpselect._spec.compact import NO_CANDIDATE, Imitation
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.training import TrainingSet


class CompactEngine(Engine):
    spec_type = Imitation
    member_type = CompactMember

    def size(self, spec: Imitation, training: TrainingSet) -> NoReturn:
        raise InputError(NO_CANDIDATE)

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> NoReturn:
        raise InputError(NO_CANDIDATE)

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> CompactMember:
        def network(own: Entry, count: int) -> NetworkMember:
            hidden = read_hidden(own["hidden"])
            theta = own["theta"].array(count_weights(inputs.width, hidden, count))
            return bare_network(inputs, hidden, theta, count)

        centre, spread = network(entry["centre"], outputs), network(entry["spread"], 2 * outputs)
        return CompactMember(centre, spread, entry["covariance"].covariance(outputs))


ENGINE = CompactEngine()
