"""The band-weighted Gaussian process as a candidate."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._spec.candidates import Spec


@dataclass(frozen=True, repr=False)
class BandProcess(Spec):
    """A candidate for spectra: a Gaussian process in which the evidence weighs each band.

    Each output has weights of its own. A saved or exported one holds its training spectra.

    Parameters
    ----------
    bands : int, optional
        The spectrum is cut into this many equal bands. By default several widths are tried.
    preprocess : optional
        As for `Network`. By default six pretreatments are fitted, and averaged by their evidence.
    inputs, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(BandProcess(10))
    band process of 10 bands
    """

    _engine = "band_process"

    bands: int | None = None
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.bands is not None:
            bands = checks.whole_number(1, limits.MAX_BANDS)("bands", self.bands)
            object.__setattr__(self, "bands", bands)
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        size = f" of {self.bands} band{'s' * (self.bands != 1)}" if self.bands else ""
        return "band process" + size
