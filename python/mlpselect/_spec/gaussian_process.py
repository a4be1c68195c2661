"""The Gaussian process as a candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._spec.candidates import Spec

HYPERPARAMETERS = ("length_scale", "signal_std", "noise_std")


@dataclass(frozen=True, repr=False, kw_only=True)
class GaussianProcess(Spec):
    """A candidate Gaussian process (kriging): Matérn 5/2, with a length scale for each input.

    Each output has hyperparameters of its own. Those left as None are estimated from the marginal
    likelihood under weak priors. A saved or exported Gaussian process holds its training rows.

    Parameters
    ----------
    length_scale : float or sequence of float, optional
        In the inputs' units: one for all, or one for each input (each component, if reduced).
    signal_std, noise_std : float or sequence of float, optional
        The standard deviations of the function and of the noise, in the units of the outputs after
        any `transform`: one for all, or one for each output. `noise_std` may be 0.
    inputs, components, reduction, preprocess, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(GaussianProcess())
    Gaussian process
    """

    _engine = "gaussian_process"
    _other_words = ("gp",)

    length_scale: float | Sequence[float] | None = None
    signal_std: float | Sequence[float] | None = None
    noise_std: float | Sequence[float] | None = None
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for name in HYPERPARAMETERS:
            check = checks.real_number(zero_allowed=name == "noise_std", most=limits.MAX_MAGNITUDE)
            if checks.is_list(value := getattr(self, name)):
                values = checks.at_most(limits.MAX_COLUMNS, name, value)
                object.__setattr__(self, name, tuple(check(name, each) for each in values))
            elif value is not None:
                object.__setattr__(self, name, check(name, value))
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        given = [
            f"{name} {_shown(value)}"
            for name in HYPERPARAMETERS
            if (value := getattr(self, name)) is not None
        ]
        return "Gaussian process" + (f" ({', '.join(given)})" if given else "")


def _shown(value: float | tuple[float, ...]) -> str:
    if not isinstance(value, tuple):
        return f"{value:g}"
    return "/".join(f"{each:g}" for each in value[:3]) + "/..." * (len(value) > 3)
