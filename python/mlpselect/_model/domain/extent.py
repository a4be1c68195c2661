"""What a model remembers of its training inputs, to know which settings make sense."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats

# These bound the model file. Wide tables keep fewer rows.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 400, 8_000, 10


@dataclass(frozen=True, eq=False)
class Extent:
    """Both arrays have every encoded column."""

    span: Floats  # a row of lows and one of highs
    rows: Floats  # a random sample

    @classmethod
    def of(cls, x: Floats) -> Extent:
        span = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
        # A cell that is filled in would break the relations among the inputs.
        complete = np.flatnonzero(~np.isnan(x).any(axis=1))
        usable = complete if len(complete) >= min(_FEWEST_ROWS, len(x)) else np.arange(len(x))
        count = np.clip(_MOST_CELLS // x.shape[1], _FEWEST_ROWS, _MOST_ROWS)
        rows = x[np.random.default_rng(0).permutation(usable)[:count]]
        return cls(span, np.where(np.isnan(rows), span.mean(axis=0), rows))
