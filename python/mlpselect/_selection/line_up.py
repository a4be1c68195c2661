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
SPARSE_LINE, SHRUNK_LINE = _evidence(0), Polynomial(1)
LINEAR: tuple[Spec, ...] = (SPARSE_LINE, SHRUNK_LINE)
FOR_WIDE_TABLES = PLS()
QUADRATIC = Polynomial(2)
# The plain one suits simulators and few rows, and the other finds each input's own scale.
PROCESS, CURVED_PROCESS = GaussianProcess(), GaussianProcess(curves=True)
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

# Whether evening out skewed inputs helps turns on a few far rows, so some parts read them as they
# are, and the blend weighs the two ways. The second set does so unless an output is transformed.
NEVER_UNSKEWED: tuple[Spec, ...] = (CURVED_PROCESS, FOR_WIDE_TABLES)
SELDOM_UNSKEWED: tuple[Spec, ...] = (PROCESS, QUADRATIC, NETWORKS[1])

# Beyond so many inputs a candidate costs more than it could gain: a quadratic then has 230 terms.
MOST_INPUTS: dict[Spec, int] = {
    QUADRATIC: 20,
    CURVED_PROCESS: 50,
    **dict.fromkeys([PROCESS, *NETWORKS, *LARGER_NETWORKS, FOR_EACH_OUTPUT, *FOR_OUTLIERS], 150),
}

# On spectra.
TUNED_PLS = PLS(tuned=True)
BANDS = BandProcess()
SPECTRAL_PILOT = BandProcess(5)
SPECTRAL_NETWORK = _evidence(3)
