"""A model as a new run meets it: in a block of the design that nobody can choose."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._decide.inputs import Inputs
from mlpselect._decide.space import by_column
from mlpselect._table.labels import is_block

_MOST = 24  # each block costs a prediction, so a sample stands for more


class Blocks:
    """`inputs` are the others. A block that the caller's space names stays among them."""

    def __init__(self, every: Inputs, space: Any) -> None:
        named = by_column("space", space, every.names)
        found = np.array([is_block(n) and j not in named for j, n in enumerate(every.names)])
        found &= ~found.all()
        self.names: list[str] = np.compress(found, every.names).tolist()
        self.space = {every.names[j]: entry for j, entry in named.items()}
        self.inputs = every.only(~found)
        codes = np.unique(every.encode(every.rows * found), axis=0)
        self._codes = codes[:: -(-len(codes) // _MOST)]

    def each(self, of: Callable[[Floats], Floats], settings: Floats) -> Floats:
        """A function of the model's rows at these settings, with a first axis for the blocks."""
        return np.array([of(x) for x in self.rows(settings)])

    def rows(self, settings: Floats) -> Floats:
        return np.asarray(self.inputs.encode(settings) + self._codes[:, None])
