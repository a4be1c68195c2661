"""scikit-learn's Gaussian process."""

import warnings
from time import perf_counter

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

from peers.common import Array, Prediction

MAX_ROWS = 1000
MAX_ROWS_FOR_RESTARTS = 400


def predict(X_train: Array, Y_train: Array, X_test: Array) -> Prediction:
    """Fit a process to each output: Matérn 5/2 with a length scale per input, plus white noise.

    Inputs and outputs are standardised. The marginal likelihood is maximised from length scales
    of 3 and, on up to 400 rows, also of 1 and 10. The cost is cubic, so a table of more than
    1,000 rows is cut to a random 1,000. The deviation is the process's own, noise included.
    """
    started = perf_counter()
    if len(X_train) > MAX_ROWS:
        kept = np.random.default_rng(0).choice(len(X_train), MAX_ROWS, replace=False)
        X_train, Y_train = X_train[kept], Y_train[kept]
    scaler = StandardScaler().fit(X_train)
    processes = [_most_likely_process(scaler.transform(X_train), y) for y in Y_train.T]
    answers = [process.predict(scaler.transform(X_test), return_std=True) for process in processes]
    mean, sd = np.stack(answers, axis=-1)
    settings = f"{len(X_train)} rows; " + "; ".join(str(process.kernel_) for process in processes)
    return Prediction(mean, sd, perf_counter() - started, settings)


def _most_likely_process(X: Array, y: Array) -> GaussianProcessRegressor:
    length_scales = (3.0, 1.0, 10.0) if len(X) <= MAX_ROWS_FOR_RESTARTS else (3.0,)
    with warnings.catch_warnings():
        # An irrelevant input's length scale ends on its bound, as it should.
        warnings.simplefilter("ignore", ConvergenceWarning)
        processes = [
            GaussianProcessRegressor(ard_kernel(X.shape[1], length_scale), normalize_y=True).fit(
                X, y
            )
            for length_scale in length_scales
        ]
    return max(processes, key=lambda process: process.log_marginal_likelihood_value_)


def ard_kernel(n_inputs: int, length_scale: float) -> Kernel:
    matern = Matern(np.full(n_inputs, length_scale), length_scale_bounds=(1e-2, 1e4), nu=2.5)
    return ConstantKernel(1.0, (1e-3, 1e5)) * matern + WhiteKernel(0.05, (1e-7, 10.0))
