"""What a fitted model knows of its own weights and hyperparameters."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, frozen
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained, as_fitted
from mlpselect._models import kind_of
from mlpselect._models.network import NetworkMember
from mlpselect._models.predictor import Member
from mlpselect._pickles import recorded

if TYPE_CHECKING:
    import pandas

# How many times each law counts the training rows: the prior is itself built from them.
_TIMES_COUNTED = {"prior": 1, "posterior": 2}


@recorded
@dataclass(frozen=True, eq=False, repr=False)
class ParameterLaw:
    """A Gaussian law of the weights times an independent Wishart law of the noise's precision.

    The weights act on standardised inputs and outputs, and are listed layer after layer and unit
    after unit: a unit's incoming weights, then its bias. The precision, which is the inverse of
    the noise covariance, is that of `output_names` in the data's units (under a transform, in
    its units).

    The posterior counts the data twice, so it is narrower than the weights' real uncertainty.
    For error bars use `Model.interval` or `Model.sample`.

    Attributes
    ----------
    kind : {"prior", "posterior"}
    weight_names : tuple of str
        One for each weight, such as ``"x1 -> h1.2"``: from input x1 to unit 2 of hidden layer 1.
    output_names : tuple of str
        The model's outputs, less any that the others determine linearly.
    precision_freedom : float
        With `precision_scale`, the arguments ``df`` and ``scale`` of `scipy.stats.wishart`.
    """

    kind: str
    weight_names: tuple[str, ...]
    output_names: tuple[str, ...]
    precision_freedom: float
    _member: NetworkMember = field(repr=False)
    _weight_factor: Floats = field(repr=False)  # F, with covariance F F'
    _output_scale: Floats = field(repr=False)
    _scale: Floats = field(repr=False)  # the Wishart law's, for standardised outputs

    @property
    def weight_mean(self) -> Floats:
        """The fitted weights, shape (weights,)."""
        return frozen(self._member.theta)

    @property
    def weight_covariance(self) -> Floats:
        """Shape (weights, weights)."""
        return frozen(self._weight_factor @ self._weight_factor.T)

    @property
    def precision_scale(self) -> Floats:
        """The Wishart law's scale matrix, shape (outputs, outputs)."""
        return frozen(self._in_data_units(self._scale))

    @property
    def precision_mean(self) -> Floats:
        return frozen(self.precision_freedom * self.precision_scale)

    def sample_weights(self, draws: int = 1000, *, seed: int = 0) -> Floats:
        """Shape (draws, weights)."""
        count, seed = checks.draws_and_seed(draws, seed, len(self.weight_names))
        generator = np.random.default_rng([seed, 5])
        plain = generator.standard_normal((count, self._weight_factor.shape[1]))
        return self.weight_mean + plain @ self._weight_factor.T

    def sample_precision(self, draws: int = 1000, *, seed: int = 0) -> Floats:
        """Shape (draws, outputs, outputs). Independent of the weights drawn with the same seed."""
        from scipy.stats import wishart

        count, seed = checks.draws_and_seed(draws, seed, self._scale.size)
        generator = np.random.default_rng([seed, 6])
        law = wishart(self.precision_freedom, self._scale)
        return self._in_data_units(law.rvs(count, generator).reshape(count, *self._scale.shape))

    def __repr__(self) -> str:
        return (
            f"<ParameterLaw: {self.kind}; Gaussian in {len(self.weight_names)} weights, Wishart "
            f"with {self.precision_freedom:g} degrees of freedom in the precision of "
            f"{', '.join(map(repr, self.output_names))}>"
        )

    def _in_data_units(self, precision: Floats) -> Floats:
        return np.asarray(precision / self._output_scale / self._output_scale[:, None])


def parameter_law(trained: Trained, kind: Literal["prior", "posterior"], mode: int) -> ParameterLaw:
    """Equations 23 and 20 of Rossi and Vila (2006).

    With c = 1 for the prior and 2 for the posterior, and A = sum of J' inverse(S/m) J + decay I:
    weights ~ N(fitted, inverse(c A)), precision ~ Wishart(c m + d + 1, inverse(c S)).
    """
    if as_fitted(trained) is not trained:
        raise InputError(f"{kind}() belongs to the model that this one was transferred from.")
    is_gaussian = math.isinf(trained.predictor.law.noise_freedom)
    if not (is_gaussian and kind_of(trained.spec, trained.options).has_warm_refits):
        raise InputError(
            f"{kind}() is defined only for prior='conjugate' with Gaussian noise. Fit such a "
            "model, or draw this one's predictions with sample()."
        )
    index = checks.whole_number(0, len(trained.predictor.members) - 1)("mode", mode)
    member, times, m = (
        trained.predictor.members[index].network,
        _TIMES_COUNTED[kind],
        trained.n_rows,
    )
    output_names = tuple(trained.outputs.names[j] for j in trained.predictor.outputs.free)
    assert member
    weights = member.posterior
    factor = weights.factor
    if weights.prior_variances is not None:
        sizes, directions = np.linalg.eigh(np.diag(weights.prior_variances) - factor @ factor.T)
        factor = directions * np.sqrt(np.maximum(sizes, 0))
    return ParameterLaw(
        kind,
        _weight_names(input_names(trained, member), member.hidden, output_names),
        output_names,
        float(times * m + len(output_names) + 1),
        member,
        factor / math.sqrt(times),
        trained.predictor.outputs.scale,
        np.asarray(np.linalg.inv(times * m * member.covariance), dtype=float),
    )


def input_names(trained: Trained, member: Member) -> list[str]:
    schema, inputs = trained.inputs, member.inputs
    if inputs.directions is not None:
        return [f"z{j + 1}" for j in range(inputs.width)]
    encoded = [
        label
        for j, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True))
        for label in ([name] if levels is None else [f"{name}={level}" for level in levels[1:]])
        + [f"{name} is missing"] * (j in schema.flagged)
    ]
    return [encoded[j] for j in inputs.columns]


def _weight_names(
    inputs: list[str], hidden: tuple[int, ...], outputs: tuple[str, ...]
) -> tuple[str, ...]:
    units = [[f"h{i + 1}.{j + 1}" for j in range(width)] for i, width in enumerate(hidden)]
    return tuple(
        f"{source} -> {target}"
        for sources, targets in pairwise([inputs, *units, list(outputs)])
        for target in targets
        for source in [*sources, "bias"]
    )


def hyperparameter_frame(trained: Trained, member: Member) -> pandas.DataFrame | None:
    import pandas

    if (found := member.hyperparameters()) is None:
        return None
    outputs, lengths = (
        trained.predictor.outputs,
        [f"length_scale[{n}]" for n in input_names(trained, member)],
    )
    return pandas.DataFrame(
        np.hstack([found[0] * member.inputs.scale, found[1] * outputs.scale[:, None]]),
        index=[trained.outputs.names[j] for j in outputs.free],
        columns=[*lengths, "signal_std", "noise_std"],
    )
