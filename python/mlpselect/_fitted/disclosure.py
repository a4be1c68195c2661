"""Which parts of a model hold training rows, and tells whoever writes those to a file."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

from mlpselect._errors import TrainingRowsWarning
from mlpselect._fitted.trained import Trained, as_fitted

_IN_THE_DOMAIN = (
    "A model that was fitted before mlpselect 0.2.0 holds its training rows: the inputs of some "
    "are in this file, for the outside mark."
)
_IN_THE_RUNS = (
    "A model that knows of failed runs holds its training rows: the settings of all runs are in "
    "this file, so that optimize can keep away from those that failed."
)


def disclosures(trained: Trained, *, with_spread: bool = True) -> list[str]:
    """A sentence for each way in which the model, or else its centre and domain, holds rows."""
    # The domain before any transfer is in the model file, and later ones are made from it.
    notes = [_IN_THE_DOMAIN] * as_fitted(trained).domain.get().holds_rows
    return notes + held_by_parts(trained, with_spread=with_spread)


def held_by_a_file(trained: Trained) -> list[str]:
    """As `disclosures`, with what only a model file has."""
    return disclosures(trained) + [_IN_THE_RUNS] * (as_fitted(trained).runs is not None)


def held_by_parts(trained: Trained, *, with_spread: bool) -> list[str]:
    parts = [part for part, w in trained.predictor.weighted_parts if with_spread or w.any()]
    notes = (each.disclosure(with_spread=with_spread) for part in parts for each in part.members)
    return list(dict.fromkeys(filter(None, notes)))


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, TrainingRowsWarning, stacklevel=3)
