"""Tells whoever writes a model to a file what the file gives away."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

from mlpselect._errors import TrainingRowsWarning
from mlpselect._model.trained import Trained


def disclosures(trained: Trained) -> list[str]:
    return list(dict.fromkeys(filter(None, (m.export_note for m in trained.predictor.members))))


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, TrainingRowsWarning, stacklevel=3)
