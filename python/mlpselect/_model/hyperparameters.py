"""A Gaussian process's hyperparameters, in the data's units."""

from __future__ import annotations

import numpy as np
import pandas

from mlpselect._model.posterior import input_names
from mlpselect._model.trained import Trained
from mlpselect._predictors.gaussian_process import ProcessMember


def hyperparameter_frame(trained: Trained, member: ProcessMember) -> pandas.DataFrame:
    """Where they were drawn, the geometric mean of the draws."""
    values, outputs = np.exp(member.logs.mean(axis=1)), trained.predictor.outputs
    lengths = [f"length_scale[{name}]" for name in input_names(trained, member)]
    return pandas.DataFrame(
        np.hstack([values[:, :-2] * member.inputs.scale, values[:, -2:] * outputs.scale[:, None]]),
        index=[trained.outputs.names[j] for j in outputs.free],
        columns=[*lengths, "signal_std", "noise_std"],
    )
