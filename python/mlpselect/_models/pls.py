"""Partial least squares, with its factors and its noise from cross-validation on its own rows."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect._core import Record
from mlpselect._errors import InputError
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.polynomial import PolynomialMember
from mlpselect._models.training import Standardised, pretreatments_of, spectrum_read_by, view_of
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.table import Table

_MOST_CHOSEN_FACTORS = 25


@dataclass(frozen=True, repr=False)
class PLS(Spec):
    """A candidate partial least squares regression. `components` and `reduction` do not apply.

    Parameters
    ----------
    factors : int, optional
        By default, each fit chooses up to 25 by cross-validation on its own training rows.
        `Model.factors` has the number.
    scale : bool
        Whether to give each input unit variance first. Leave it off for spectra, and turn it on
        for inputs in different units.
    tuned : bool
        Whether each output gets a fit of its own, with the factors and, for spectra, the
        pretreatment that have the least RMSECV.
    inputs, preprocess, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(PLS(8))
    PLS of 8 factors
    """

    _engine = "pls"

    factors: int | None = None
    _: KW_ONLY
    scale: bool = False
    tuned: bool = False
    inputs: tuple[str | int, ...] | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.factors is not None:
            factors = checks.whole_number(1, checks.MAX_FACTORS)("factors", self.factors)
            object.__setattr__(self, "factors", factors)
        for name in ("scale", "tuned"):
            object.__setattr__(self, name, checks.yes_or_no(name, getattr(self, name)))
        super().__post_init__()

    def __str__(self) -> str:
        size = f" of {self.factors} factor{'s' * (self.factors != 1)}" if self.factors else ""
        return "tuned " * self.tuned + "scaled " * self.scale + "PLS" + size


class FactorMember(PolynomialMember):
    """A polynomial of degree 1 in the scores of its factors."""

    kind = "pls"

    @property
    def factors(self) -> int:
        return self.inputs.width


class PLSKind(Kind):
    spec_type = PLS
    member_type = FactorMember

    def size(self, spec: PLS, data: Standardised) -> Size:
        """Where the factors are still to be chosen, with the most that could be."""
        (n, inputs), outputs = data.rows.x.shape, data.rows.y.shape[1]
        most = min(inputs, n - 1)
        if spec.factors and 0 < most < spec.factors:
            raise InputError(
                f"factors={spec.factors} is more than the {most} that {n:,} rows of {inputs:,} "
                f"inputs allow. Ask for at most {most}, or leave factors out."
            )
        views_for(spec, data.table)
        return Size(Family.LINEAR, (min(spec.factors or _MOST_CHOSEN_FACTORS, most) + 1) * outputs)

    def settings(self, spec: PLS, data: Standardised, options: Options, is_light: bool) -> Record:
        return {
            "views": list(views_for(spec, data.table).values()),
            "factors": spec.factors,
            "most_factors": _MOST_CHOSEN_FACTORS,
            "scale": spec.scale or spec._is_scaled,
            "shuffle": options.shuffle,
            "each_output": spec.tuned,
        }


def views_for(spec: PLS, table: Table) -> dict[tuple[str, ...], Record]:
    """The inputs under each pretreatment that the candidate chooses among."""
    spectrum = spectrum_read_by(table, spec) if spec.tuned else table.spectrum
    choices = pretreatments_of(spec, spectrum) if spec.tuned else [spec._spectral_steps]
    return {steps: view_of(table, spec, spectrum, steps) for steps in choices}
