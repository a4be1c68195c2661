"""The kernels that a band process weighs, for spectra under one pretreatment."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core.band_process import BandJob
from mlpselect._engines.pretreated import Pretreated
from mlpselect._table.spectrum import Spectrum

# The Matérn kernels read so many principal components of the standardised spectrum. Later ones
# add next to nothing to a distance.
_SCORES = 24
# In median distances between rows: from a local bump to a gentle bend.
_LENGTHS = (1.0, 4.0, 16.0)
_MOST_GROUPS_BESIDE = 20
_IDLE = 1e12  # the length scale of a score that a kernel does not read
_ROWS_FOR_SHAPES = 400  # enough for components and a median distance
_NEGLIGIBLE = 1e-12  # of the first component's variance


@dataclass(frozen=True, eq=False)
class Bands:
    """Each column's band, and its factor, which gives the band's kernel a mean diagonal of 1."""

    numbers: Indices  # rising from 0, or -1 for a column that is not seen
    factors: Floats

    @classmethod
    def of(cls, view: Pretreated, spectrum: Spectrum, count: int) -> Bands:
        """An input beside the spectrum is a band by itself."""
        beside = np.arange(view.is_beside.sum())
        beside = beside * min(len(beside), _MOST_GROUPS_BESIDE) // max(len(beside), 1)
        labels = np.concatenate([spectrum.bands(count), len(spectrum) + beside])[view.is_seen]
        own = np.unique(labels, return_inverse=True)[1]
        sizes = np.where(view.is_beside, 1, view.inputs.scale)[view.is_seen]
        largest = np.zeros(own.max() + 1)
        np.maximum.at(largest, own, sizes)
        sizes = sizes / largest[own]
        numbers, factors = np.full(len(view.is_seen), -1), np.zeros(len(view.is_seen))
        numbers[view.is_seen] = own
        factors[view.is_seen] = sizes / np.sqrt(np.bincount(own, sizes**2))[own]
        return cls(numbers, factors)

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def job(self, z: Floats, points: tuple[Floats, ...], y: Floats, weights: Floats) -> BandJob:
        is_seen = self.numbers >= 0
        ends = np.cumsum(np.bincount(self.numbers[is_seen]))
        return BandJob((z * self.factors)[:, is_seen], ends, points, y, weights)

    def column_variances(self, weights: Floats) -> Floats:
        """Outputs x columns, from the weights of the job's kernels."""
        return np.asarray(weights[:, self.numbers] * self.factors**2)


def bend_shapes(view: Pretreated, z: Floats) -> tuple[Floats, Floats]:
    """The projection of z that the Matérn kernels read, and their length scales."""
    z = z[:: 1 + (len(z) - 1) // _ROWS_FOR_SHAPES]
    channels = z * ~view.is_beside
    sizes, axes = np.linalg.eigh(channels @ channels.T)
    count = int((sizes[-_SCORES:] > _NEGLIGIBLE * sizes[-1]).sum())
    leading = slice(None, -count - 1, -1)
    projection = channels.T @ (axes[:, leading] / np.sqrt(sizes[leading]))
    projection /= _median_distance(z @ projection)
    lengths = np.outer(_LENGTHS, np.ones(count))
    if len(beside := np.flatnonzero(view.is_beside & view.is_seen)):
        picks = (np.arange(z.shape[1])[:, None] == beside) / _median_distance(z[:, beside])
        projection = np.column_stack([projection, picks])
        # The spectrum alone, the other inputs alone, and the two together.
        own, idle = np.outer(_LENGTHS, np.ones(len(beside))), _IDLE
        lengths = np.block([[lengths, own * idle], [lengths * idle, own], [lengths, own]])
    return projection, lengths


def _median_distance(points: Floats) -> float:
    from scipy.spatial.distance import pdist

    distances = pdist(points)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
