"""BoTorch's default Gaussian process with qLogNEI, at the settings of its tutorials.

A category is one-hot.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
from gpytorch.mlls import ExactMarginalLogLikelihood

from campaigns import BATCH, Campaign

torch.set_num_threads(1)


def next_runs(campaign: Campaign, done: pd.DataFrame, y: np.ndarray, seed: int) -> pd.DataFrame:
    torch.manual_seed(seed)
    x = _encoded(campaign, done)
    model = SingleTaskGP(x, torch.tensor(-y[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    worth = qLogNoisyExpectedImprovement(model, x)
    if campaign.pool is not None:
        left = campaign.pool.drop(done.index)
        choices = _encoded(campaign, left)
        chosen, _ = optimize_acqf_discrete(worth, BATCH, choices)
        return left.iloc[(chosen[:, None] - choices).abs().sum(dim=2).argmin(dim=1).numpy()]
    owners = np.repeat(
        [*campaign.space], [len(s) if isinstance(s, list) else 1 for s in campaign.space.values()]
    )
    search = {"bounds": torch.tensor([[0.0], [1.0]]).double().expand(2, len(owners)), "q": BATCH}
    search |= {"num_restarts": 10, "raw_samples": 512}
    if campaign.shared_budget:
        columns = torch.tensor(np.flatnonzero(np.isin(owners, campaign.shared_budget)))
        search["inequality_constraints"] = [(columns, -torch.ones(len(columns)).double(), -1.0)]
        # Exactly the uniform starts that its default walk takes a minute a batch to approximate.
        search["ic_gen_kwargs"] = {"generator": partial(_within_budget, len(owners), columns)}
    if levels := [j for j, name in enumerate(owners) if isinstance(campaign.space[name], list)]:
        each = [{j: float(j == chosen) for j in levels} for chosen in levels]
        chosen, _ = optimize_acqf_mixed(worth, fixed_features_list=each, **search)
    else:
        chosen, _ = optimize_acqf(worth, **search)
    runs = {}
    for name, span in campaign.space.items():
        own = chosen.numpy()[:, owners == name]
        is_category = isinstance(span, list)
        runs[name] = (
            np.array(span)[own.argmax(1)] if is_category else np.interp(own[:, 0], [0, 1], span)
        )
    return pd.DataFrame(runs)


def _within_budget(width: int, columns: torch.Tensor, n: int, q: int, seed: int) -> torch.Tensor:
    points = torch.rand(10 * n * q, width).double()
    return points[points[:, columns].sum(dim=1) <= 1][: n * q].reshape(n, q, width)


def _encoded(campaign: Campaign, runs: pd.DataFrame) -> torch.Tensor:
    columns = [
        runs[name].to_numpy(str)[:, None] == np.array(span)
        if isinstance(span, list)
        else (runs[name] - span[0]) / (span[1] - span[0])
        for name, span in campaign.space.items()
    ]
    return torch.tensor(np.column_stack(columns).astype(float))
