"""Writes and reads the model file. docs/file-format.md describes it."""

from __future__ import annotations

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlpselect import __version__
from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.disclosure import held_by_a_file
from mlpselect._fitted.trained import Trained, as_fitted
from mlpselect._storage.checks import check_fields, check_model
from mlpselect._storage.container import MAX_HEADER_BYTES, MAX_NUMBERS, Container, DamageError
from mlpselect._storage.converter import NewerError
from mlpselect._storage.model_records import MODELS
from mlpselect._transfer.predictor import Transferred

CONTAINER = Container("model", 3, MAX_HEADER_BYTES, MAX_NUMBERS)
# What constructors, migrations and the core raise on values that do not belong together.
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError)


def save(trained: Trained, path: str | os.PathLike[str]) -> None:
    write_atomically(path, as_bytes(trained))


def as_bytes(trained: Trained) -> bytes:
    return CONTAINER.pack(
        {
            "written_by": __version__,
            "training_rows": held_by_a_file(trained),
            "predicts": "mean" if as_fitted(trained).predictor.outputs.mean else "median",
            "model": MODELS.write(_without_lists_of_rows(trained)),
        }
    )


def from_bytes(contents: bytes) -> Trained:
    return _model_in(*CONTAINER.unpack(io.BytesIO(contents)))


def _without_lists_of_rows(trained: Trained) -> Trained:
    """The model without the options that mean nothing away from its table."""
    options, predictor = trained.options, trained.predictor
    folds = options.folds if isinstance(options.folds, int | str) else None
    if isinstance(predictor, Transferred):
        predictor = replace(predictor, original=_without_lists_of_rows(predictor.original))
    options = replace(options, folds=folds, leave_out=None, executor=None)
    return replace(trained, options=options, predictor=predictor)


def load(path: str | os.PathLike[str]) -> Trained:
    name = repr(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            return _model_in(*CONTAINER.unpack(file))
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    except DamageError as error:
        raise InputError(
            f"{name}: the model file is damaged: {error}. Copy it again, or save the model anew."
        ) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _model_in(version: int, header: Any) -> Trained:
    try:
        if version < CONTAINER.version:
            from mlpselect._storage.migrations.model_files import from_versions_1_and_2

            header = from_versions_1_and_2(version, header)
        return check_model(MODELS.read(header["model"], check=check_fields))
    except (DamageError, NewerError):
        raise
    except KeyError as error:
        raise DamageError(f"it lacks {str(error)[:40]}") from None
    except _MISFITS as error:
        raise DamageError(f"its parts do not fit ({str(error)[:200].rstrip('.')})") from None
