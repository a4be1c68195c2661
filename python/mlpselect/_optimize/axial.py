"""The runs that show which input of a design is curved."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._fitted.equation import fit_equations
from mlpselect._optimize.campaign import Campaign
from mlpselect._optimize.space import Space
from mlpselect._table.design import coding
from mlpselect._table.schema import Schema
from mlpselect._table.table import Table


def axial_runs(campaign: Campaign, space: Space) -> Floats:
    """For each input that may hold unplaced curvature, a run at either end, the rest in the middle.

    One end of every input comes first, since that already tells them apart.
    """
    inputs, done, names = campaign.inputs, campaign.done, campaign.outputs
    if not (count := len(done)):
        return done
    outputs = Schema(names, (None,) * len(names), named=True, flat=False)
    x, rows = inputs.encode(done), np.arange(count)
    table = Table(x, campaign.results, np.ones(count), None, inputs.schema, outputs, rows, count)
    unplaced = {name for each in fit_equations(table, inputs.used, None) for name in each.unplaced}
    if not (moves := np.eye(len(inputs.names))[[name in unplaced for name in inputs.names]]).size:
        return done[:0]
    middle, half = coding(done, np.full(len(inputs.names), -1))
    # A setting that was run, which a category or a count needs.
    centre = done[abs((done - middle) / np.where(half > 0, half, 1)).sum(axis=1).argmin()]
    runs = np.vstack([np.where(moves, middle + side * half, centre) for side in (1, -1)])
    taken = np.vstack([done, campaign.pending, campaign.failed])
    is_taken = np.isclose(runs[:, None], taken, atol=0).all(axis=2).any(axis=1)
    return np.asarray(runs[space.holds(runs) & ~is_taken])
