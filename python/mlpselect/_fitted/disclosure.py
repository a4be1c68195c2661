"""Which parts of a model hold training rows, and tells whoever writes those to a file."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator

from mlpselect._errors import TrainingRowsWarning
from mlpselect._fitted.trained import Trained
from mlpselect._predictors.band_process import BandMember
from mlpselect._predictors.gaussian_process import ProcessMember
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember
from mlpselect._predictors.polynomial import PolynomialMember
from mlpselect._transfer.predictor import as_fitted

_IN_THE_DOMAIN = (
    "A model that was fitted before mlpselect 0.2.0 holds its training rows: the inputs of some "
    "are in this file, for the outside mark."
)
_IN_THE_RUNS = (
    "A model that knows of failed runs holds its training rows: the settings of all runs are in "
    "this file, so that optimize can keep away from those that failed."
)
_IN_THE_SPREAD = (
    "A fit with more parameters than observations holds its training rows: their inputs can be "
    "worked out from the uncertainty of its parameters, which is in this file."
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
    notes = [note for part in parts for each in part.members for note in held_by(each, with_spread)]
    return list(dict.fromkeys(notes))


def held_by(member: Member, with_spread: bool) -> Iterator[str]:
    match member:
        case ProcessMember():
            yield (
                f"A Gaussian process holds its training rows: the inputs of "
                f"{len(member.centres):,} rows are in this file, and their outputs can be worked "
                "out from it."
            )
        case BandMember():
            yield (
                f"A band process holds its training rows: {len(member.rows):,} spectra, or their "
                "scores, are in this file, and their reference values can be worked out from it."
            )
        # The factor's columns are then the rows' derivatives, and the first is the first row's.
        case NetworkMember() if with_spread and member.posterior.prior_variances is not None:
            yield _IN_THE_SPREAD
        # The rows are the only points whose products lie in the span of so few directions.
        case PolynomialMember(terms=terms) if with_spread and terms[:, 1:].any():
            if any(each.directions.shape[1] < len(terms) for each in member.spreads):
                yield _IN_THE_SPREAD


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, TrainingRowsWarning, stacklevel=3)
