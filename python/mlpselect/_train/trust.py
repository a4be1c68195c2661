"""How much a row whose inputs were filled in should count in a fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mlpselect._selection.contest import Contest
from mlpselect._spec.candidates import Spec

# The first pilot takes the misfit of filled rows for noise, so later ones judge again.
_ROUNDS = 3
_LEAST_TRUST = 0.01  # so that a region with only such rows is still fitted


def with_trust(contest: Contest, pilot: Spec) -> Contest:
    """A row counts by the noise's share of its error, the rest being what its gaps could change."""
    table, law = contest.table, contest.table.input_law
    rows, trust = law.lacking(table.given_x), np.ones(len(table))
    for _ in range(_ROUNDS):
        (fitted,) = contest.fit([pilot], "Weighing rows with missing inputs")
        predictor = replace(fitted.predictor, input_law=law)
        ((_, centres),) = predictor.possible_centres(table.given_x[rows])
        doubt = centres.var(axis=0)
        # The fit's noise is that of a row of mean weight, not of a whole row.
        ratios = (doubt / np.diag(predictor.typical_noise) / trust.mean()).mean(axis=1)
        trust = np.ones(len(table))
        trust[rows] = np.maximum(1 / (1 + ratios), _LEAST_TRUST)
        contest = contest.on_table(replace(table, trust=trust))
    return contest
