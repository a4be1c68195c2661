"""The candidates that `train` tries. Their order and their sizes are plain data."""

from __future__ import annotations

from mlpselect._spec.candidates import Network, Spec
from mlpselect._spec.gaussian_process import GaussianProcess
from mlpselect._spec.network_each import NetworkEach
from mlpselect._spec.regressions import PLS, Polynomial


def evidence(hidden: int | tuple[int, ...]) -> Network:
    return Network(hidden, prior="evidence")


# One switches idle inputs off, and the other shrinks all alike, which suits many weak inputs.
LINEAR: tuple[Spec, ...] = (evidence(0), Polynomial(1))
FOR_WIDE_TABLES = PLS()
# Enough to tell whether a transform helps, at a small part of the whole cost.
PILOT = evidence(6)
QUADRATIC = Polynomial(2)
PROCESS = GaussianProcess()
SAMPLED = Network((16, 16), prior="sampled")
# Tried as far as the allowance goes.
NETWORKS = (evidence(4), evidence((6, 6)))
FOR_EACH_OUTPUT = NetworkEach(4)
# Narrow networks go astray beyond the training rows, so this is for where no other is affordable.
CHEAPEST_NETWORK = evidence(2)
# Each only while the one before it is among the best.
LARGER_NETWORKS = (evidence((12, 12)), evidence((16, 16)))
FOR_OUTLIERS = tuple(Network(units, prior="evidence", noise="student") for units in (1, 4))
