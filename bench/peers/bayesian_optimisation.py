"""BoTorch's default Gaussian process with qLogNEI, at the settings of its tutorials."""

import numpy as np
import pandas as pd
import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import MixedSingleTaskGP, SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
from gpytorch.mlls import ExactMarginalLogLikelihood

from campaigns import BATCH, Campaign

torch.set_num_threads(1)


def next_runs(campaign: Campaign, done: pd.DataFrame, y: np.ndarray, seed: int) -> pd.DataFrame:
    torch.manual_seed(seed)
    spans = list(campaign.space.values())
    categories = [j for j, span in enumerate(spans) if isinstance(span, list)]
    x, gain = _encoded(campaign, done), torch.tensor(-y[:, None])
    model = MixedSingleTaskGP(x, gain, categories) if categories else SingleTaskGP(x, gain)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    worth = qLogNoisyExpectedImprovement(model, x)
    if campaign.pool is not None:
        left = campaign.pool.drop(done.index)
        choices = _encoded(campaign, left)
        chosen, _ = optimize_acqf_discrete(worth, BATCH, choices)
        return left.iloc[(chosen[:, None] - choices).abs().sum(dim=2).argmin(dim=1).numpy()]
    tops = [len(span) - 1.0 if isinstance(span, list) else 1.0 for span in spans]
    search = {"bounds": torch.tensor([[0.0] * len(tops), tops]).double(), "q": BATCH}
    search |= {"num_restarts": 10, "raw_samples": 512}
    if campaign.shared_budget:
        columns = torch.tensor([list(campaign.space).index(n) for n in campaign.shared_budget])
        search["inequality_constraints"] = [(columns, -torch.ones(len(columns)).double(), -1.0)]
    if categories:
        (j,) = categories
        each = [{j: float(level)} for level in range(len(spans[j]))]
        chosen, _ = optimize_acqf_mixed(worth, fixed_features_list=each, **search)
    else:
        chosen, _ = optimize_acqf(worth, **search)
    return pd.DataFrame(
        {
            name: np.array(span)[u.round().astype(int)]
            if isinstance(span, list)
            else span[0] + u * (span[1] - span[0])
            for (name, span), u in zip(campaign.space.items(), chosen.numpy().T, strict=True)
        }
    )


def _encoded(campaign: Campaign, runs: pd.DataFrame) -> torch.Tensor:
    columns = [
        runs[name].map(span.index)
        if isinstance(span, list)
        else (runs[name] - span[0]) / (span[1] - span[0])
        for name, span in campaign.space.items()
    ]
    return torch.tensor(np.column_stack(columns).astype(float))
