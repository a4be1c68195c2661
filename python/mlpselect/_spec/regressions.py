"""The candidates that are linear in their coefficients."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._spec.candidates import Spec


@dataclass(frozen=True, repr=False)
class Polynomial(Spec):
    """A candidate polynomial (a response surface), fitted by Bayesian linear regression.

    Parameters
    ----------
    degree : int
        It has every product of up to this many inputs: 2 is the full quadratic.
    inputs, components, reduction, preprocess, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(Polynomial(2))
    polynomial of degree 2
    """

    _engine = "polynomial"
    _other_words = ("poly",)

    degree: int
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        degree = checks.whole_number(1, limits.MAX_DEGREE)("degree", self.degree)
        object.__setattr__(self, "degree", degree)
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        return f"polynomial of degree {self.degree}"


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
            factors = checks.whole_number(1, limits.MAX_FACTORS)("factors", self.factors)
            object.__setattr__(self, "factors", factors)
        for name in ("scale", "tuned"):
            object.__setattr__(self, name, checks.yes_or_no(name, getattr(self, name)))
        super().__post_init__()

    def __str__(self) -> str:
        size = f" of {self.factors} factor{'s' * (self.factors != 1)}" if self.factors else ""
        return "tuned " * self.tuned + "scaled " * self.scale + "PLS" + size
