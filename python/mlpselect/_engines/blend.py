"""Blends are made by `train`, from fits of the other engines and their held-out scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from mlpselect._engines.base import Engine, Request
from mlpselect._errors import InputError
from mlpselect._runner.runner import Runner
from mlpselect._spec.blend import BlendOf
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.training import TrainingSet

_ONLY_BY_TRAIN = (
    "a blend's parts and weights are chosen on a table's own folds. Use train to fit one, and "
    "assess(train=True) to score that."
)


class BlendEngine(Engine):
    spec_type = BlendOf

    def size(self, spec: BlendOf, training: TrainingSet) -> NoReturn:
        raise InputError(_ONLY_BY_TRAIN)

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> NoReturn:
        raise InputError(_ONLY_BY_TRAIN)

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> NoReturn:
        raise InputError("a blend has parts, and no members of its own.")


ENGINE = BlendEngine()
