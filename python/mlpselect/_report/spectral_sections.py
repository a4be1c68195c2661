"""The sections on spectra, which the reports of a calibration and of later samples share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from mlpselect._arrays import Floats
from mlpselect._fitted.trained import Trained
from mlpselect._report import spectral_plots as plots
from mlpselect._report.markup import picture, section
from mlpselect._result.spectra import band_effects, leading_steps
from mlpselect._table.maps import apply_steps, reference_for
from mlpselect._table.spectrum import Spectrum

_BANDS, _MOST_OUTPUTS = 20, 12
T2_AND_Q = (
    "T² is the distance along the ways in which the calibration's samples vary, and Q is what "
    "those leave unexplained. A sample is outside if it passes a dashed limit, or lies far from "
    "every calibration sample."
)


class Samples(NamedTuple):
    label: str
    x: Floats  # encoded, with no gaps
    marked: Mapping[int, str]  # rows, with their names


@dataclass(frozen=True, eq=False)
class SpectralSections:
    trained: Trained
    spectrum: Spectrum
    calibration: Samples

    def spectra(self, samples: Samples, red: str) -> str:
        """`red` says which samples are marked."""
        axis, kept, rows = self.spectrum.positions, self.spectrum.kept, list(samples.marked)
        steps = " + ".join(leading_steps(self.trained))
        views = [(axis, samples.x[:, self.spectrum.columns], rows, "as measured")]
        after = "The model leans most on the spectra as measured."
        if steps:
            views.append((axis[kept], self._pretreated(samples), rows, f"after {steps}"))
            after = "On the right is the pretreatment that the model leans on most."
        return section(
            "The spectra, before and after pretreatment",
            after + f" {red} are red." * bool(rows),
            picture("The spectra", 3.0, *(partial(plots.spectra, *view) for view in views)),
        )

    def bands(self) -> str:
        x, spectrum = self.calibration.x, self.spectrum
        frame, mean = (
            band_effects(self.trained, x, spectrum, _BANDS),
            x[:, spectrum.columns].mean(0),
        )
        painters = [
            partial(plots.bands, own, spectrum.positions, mean)
            for _, own in frame.groupby("output", sort=False)
        ]
        return section(
            "The bands that matter",
            "How far each band moves the predictions across the calibration, over the mean "
            "spectrum. A band may count for the constituent's own absorption, or for one that has "
            "to be subtracted.",
            *in_pairs("The bands that matter", 2.0, painters),
        )

    def scores(self, *others: Samples, is_rebuilt: bool = False) -> str:
        """A calibration that `is_rebuilt` from the model has no residuals to show."""
        sets = [self.calibration, *others]
        treated = [(each.label, self._pretreated(each), each.marked) for each in sets]
        parts = [
            (each.label, self.trained.distance_parts(each.x), each.marked)
            for each in sets[is_rebuilt:]
        ]
        painters = partial(plots.scores, treated), partial(plots.t2_against_q, parts)
        return section(
            "Scores, and T² against Q",
            f"The scores are principal components of the pretreated calibration. {T2_AND_Q}",
            picture("Scores, and T² against Q", 3.4, *painters),
        )

    def _pretreated(self, samples: Samples) -> Floats:
        steps, columns = self.spectrum.placed(leading_steps(self.trained)), self.spectrum.columns
        reference = reference_for(self.calibration.x[:, columns], steps)
        return apply_steps(samples.x[:, columns], steps, reference)[:, self.spectrum.kept]


def in_pairs(what: str, height: float, painters: Sequence[Callable[..., Any]]) -> Iterator[str]:
    """A panel for each output, as far as a page can hold them."""
    for first in range(0, min(len(painters), _MOST_OUTPUTS), 2):
        yield picture(what, height, *painters[first : first + 2])
