"""The candidates that `train` tries, and the work that they may take, as plain data."""

from __future__ import annotations

from mlpselect._models.band_process import BandProcess
from mlpselect._models.gaussian_process import GaussianProcess
from mlpselect._models.network import NetworkEach
from mlpselect._models.pls import PLS
from mlpselect._models.polynomial import Polynomial
from mlpselect._spec import Network, Spec


def _evidence(hidden: int | tuple[int, ...]) -> Network:
    return Network(hidden, prior="evidence")


# One switches idle inputs off, and the other shrinks all alike, which suits many weak inputs.
LINEAR: tuple[Spec, ...] = (_evidence(0), Polynomial(1))
FOR_WIDE_TABLES = PLS()
# Enough to tell whether a transform helps, at a small part of the whole cost.
PILOT = _evidence(6)
QUADRATIC = Polynomial(2)
PROCESS = GaussianProcess()
SAMPLED = Network((16, 16), prior="sampled")
# Tried as far as the allowance goes.
NETWORKS = (_evidence(4), _evidence((6, 6)))
FOR_EACH_OUTPUT = NetworkEach(4)
# Narrow networks go astray beyond the training rows, so this is for where no other is affordable.
CHEAPEST_NETWORK = _evidence(2)
# Each only while the one before it is among the best.
LARGER_NETWORKS = (_evidence((12, 12)), _evidence((16, 16)))
FOR_OUTLIERS = tuple(Network(units, prior="evidence", noise="student") for units in (1, 4))

# In the units of `Kind.work`, which are counts, so that the result does not depend on the clock.
# A network of 1e7 takes under a second with its folds.
FOR_SMALL_NETWORKS, FOR_LARGER_NETWORKS, FOR_IDLE_INPUTS = 1.5e7, 5e7, 5e6

# On spectra.
TUNED_PLS = PLS(tuned=True)
BANDS = BandProcess()
SPECTRAL_PILOT = BandProcess(5)
SPECTRAL_NETWORK = _evidence(3)
