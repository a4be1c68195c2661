"""The candidates that `train` tries on spectra."""

from __future__ import annotations

from mlpselect._engines.line_up import SAMPLED, evidence
from mlpselect._spec.band_process import BandProcess
from mlpselect._spec.regressions import PLS

TUNED_PLS = PLS(tuned=True)
BANDS = BandProcess()
# With one pretreatment: enough to tell whether a transform helps, at a small part of the cost.
PILOT = BandProcess(5)
SMALL_NETWORK = evidence(3)
WIDE_NETWORK = SAMPLED
