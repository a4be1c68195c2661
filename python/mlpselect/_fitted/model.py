"""The fitted model that users predict with."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, frozen
from mlpselect._findings import Notice, as_notices, warn_once
from mlpselect._fitted import prediction as answers
from mlpselect._fitted.calibration import Coverage
from mlpselect._fitted.prediction import Reading, mostly_outside, read_new
from mlpselect._fitted.trained import Trained, as_fitted
from mlpselect._models.kind import BlendOf
from mlpselect._models.network import Layer, NetworkMember
from mlpselect._models.predictor import Blend, Member
from mlpselect._pickles import recorded
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.cells import as_rows
from mlpselect._table.labels import read_beside

if TYPE_CHECKING:
    import pandas

    from mlpselect._fitted.domain import DistanceParts
    from mlpselect._fitted.posterior import ParameterLaw


@recorded
@dataclass(frozen=True)
class Mode:
    """One class of fits with the same fitted values.

    Attributes
    ----------
    hidden : tuple of int
    weight : float
        Its share of the mixture.
    objective : float
        F, on standardised data.
    times_reached : int
        How many starts ended in it.
    symmetry_factor : int
        How many weight vectors give its function, by swapping units and flipping their signs.
    """

    hidden: tuple[int, ...]
    weight: float
    objective: float
    times_reached: int
    symmetry_factor: int


@recorded
class Model:
    """A weighted mixture of fitted networks, made by `fit`, `select` or `load`.

    X may be an array, a list of rows or a frame. Named columns are matched by name, in any order.
    Results are arrays with a column for each of `output_names`, or 1-D if Y was.

    Error bars are calibrated on fresh folds. If `select` has not run those already, the first call
    that needs them does, which takes a few times as long as the fit.
    """

    __slots__ = ("_trained",)

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def predict(self, X: Any) -> Floats:
        """The conditional mean, shape (rows, outputs).

        A model that was fitted under a transform before version 0.2 gives the median.
        """
        rows = self._read(X)
        return self._shaped(rows.blanked(answers.predictions(self._trained, rows.x)))

    def quantile(self, X: Any, q: float, *, noise: bool = True) -> Floats:
        """What a share q of new observations stay below, shaped like `predict`."""
        q, noise, rows = checks.probability("q", q), checks.yes_or_no("noise", noise), self._read(X)
        return self._shaped(rows.blanked(answers.quantile(self._trained, rows.x, q, noise=noise)))

    def predict_frame(self, X: Any, level: float = 0.95, *, groups: Any = None) -> pandas.DataFrame:
        """Columns NAME, NAME_lower and NAME_upper for each output, then distance and outside.

        A pandas X passes its index on. `groups` is a column of X, or a label for each row, and
        gives one row for each sample: the mean of its scans' predictions and bounds, and their
        largest distance. Then come the number of ``scans``, and NAME_spread, their standard
        deviation. Labels that are all like ``A.0``, ``A.1`` and never recur are scans of ``A``.
        """
        from mlpselect._fitted.prediction import for_each_sample, prediction_frame, sample_labels

        X = as_rows(X, self.input_names)
        rows, level = self._read(X), checks.probability("level", level)
        frame = prediction_frame(self._trained, rows, level, getattr(X, "index", None))
        return frame if groups is None else for_each_sample(frame, sample_labels(X, groups))

    def score(
        self,
        X: Any,
        Y: Any,
        level: float = 0.95,
        *,
        report: str | os.PathLike[str] | None = None,
    ) -> pandas.DataFrame:
        """RMSE, bias, SEP, slope, R², RPD, coverage and log density on rows with known outputs.

        Columns bias_p, slope_p and error_p test for a bias, a slope, and an error above
        expected_rmse. A test fails below 0.05. `report` names an HTML file to write.
        """
        from mlpselect._fitted.figures import model_figures

        figures = model_figures(self, X, Y, level)
        if report is not None:
            from mlpselect._report.page import write_validation
            from mlpselect._result.samples import Validation

            write_validation(report, self, figures, Validation.of(self, X, Y, level))
        return figures

    def transfer(self, X_new: Any, Y: Any = None, *, X_original: Any = None) -> Model:
        """This model for another instrument, with intervals and a domain of its own.

        Parameters
        ----------
        X_new : array or frame
            A few samples as the new instrument scans them; about 15 do well. Columns that are named
            by other wavelengths are resampled.
        Y : array or frame, optional
            Their reference values, which correct the bias and slope.
        X_original : array or frame, optional
            The same samples on the original instrument. They standardise the spectra, which does
            better. Rows are paired by a text index if the frames share one, or else by position.
        """
        moved, notices = transferred(self, X_new, Y, X_original)
        warn_once(notices)
        return moved

    @property
    def transfer_figures(self) -> pandas.DataFrame | None:
        """What its last transfer did to each output: the RMSE before and after, bias and slope."""
        from mlpselect._transfer.run import transfer_figures

        return transfer_figures(self._trained)

    def jacobian(self, X: Any) -> Floats:
        """The derivatives of `predict` in the data's units, shape (rows, outputs, inputs).

        The last axis follows `input_names`, with NaN for a categorical input. If Y was 1-D, the
        shape is (rows, inputs).
        """
        rows = self._read(X)
        jacobian = rows.blanked(answers.jacobians(self._trained, rows.x))
        return jacobian[:, 0] if self._trained.outputs.flat else jacobian

    def equation(self, *, coded: bool = False) -> pandas.DataFrame:
        """The least-squares equation of a linear or polynomial model, or of a designed experiment.

        The columns are output, term, coefficient, standard_error, p_value and aliased_with. Of
        terms that the rows cannot tell apart, the first stands for all and the others have NaN.
        With `coded`, each input runs from -1 to 1. `predict` uses shrunk coefficients, not these.
        """
        from mlpselect._fitted.equation import equation_frame

        return equation_frame(self._trained, checks.yes_or_no("coded", coded))

    def effects(
        self,
        inputs: str | Sequence[str | int] | None = None,
        *,
        pair: Sequence[str | int] | None = None,
        at: Mapping[Any, Any] | None = None,
        points: int = 25,
        level: float = 0.95,
        settings: bool = False,
    ) -> pandas.DataFrame:
        """Each output against each input, with a band for the function's uncertainty.

        The other inputs stay at a typical setting, unless a relation or a strong correlation
        among the training inputs needs them to follow. Column moves_with names those that do.

        Parameters
        ----------
        inputs : name or list of names, optional
            By default, all that vary.
        pair : two names, optional
            Gives a grid over both, for contours, in place of the curves.
        at : mapping, optional
            Values at which to hold inputs.
        points : int
            Along each curve.
        level : float
        settings : bool
            Adds a column for every input, with the setting that each row was predicted at.
        """
        from mlpselect._optimize.effects import effects

        return effects(self._trained, inputs, pair, at, points, level, settings)

    def sensitivity(
        self, *, space: Mapping[Any, Any] | None = None, level: float = 0.95, seed: int = 0
    ) -> pandas.DataFrame:
        """The share of each output's variance that each input causes (Sobol' indices).

        Column first_order is the input's alone, and total includes its interactions. Both have
        _lower and _upper bounds. Each input varies as it did in the training rows, or evenly over
        its `space`, which may also be a frozen SciPy distribution, such as `norm(5, 1)`. Column
        dependent marks those whose indices are doubtful.
        """
        from mlpselect._optimize.sensitivity import sensitivity

        return sensitivity(self._trained, space, level, seed)

    def optimize(
        self,
        goals: Mapping[Any, Any],
        *,
        space: Mapping[Any, Any] | None = None,
        constraints: str | Sequence[str] | None = None,
        n: int = 1,
        probability: float | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pandas.DataFrame:
        """The settings that best meet the goals, the best first, with their predictions.

        Parameters
        ----------
        goals : mapping
            For an output: "max", "min", a target, (low, high) with either end None, or a list of
            those. With limits alone, the best setting is the likeliest to meet them all.
        space : mapping, optional
            For an input: (low, high), a list of allowed values, or one fixed value. By default,
            what the training rows span.
        constraints : str or list of str, optional
            Linear in the inputs' names, such as "a + 2 * b <= 10".
        n : int
            How many settings: points of the trade-off front if aims compete, or else alternatives.
        probability : float, optional
            The least chance that a run meets all limits. With an aim it is 0.9 by default, or
            about the best there is.
        level : float
            Of the intervals.
        seed : int
        """
        from mlpselect._optimize.optimize import optimize

        return optimize(self._trained, goals, space, constraints, n, probability, level, seed)

    def distance(self, X: Any) -> Floats:
        """How far each row lies from the training inputs. Above 1, it is outside them."""
        rows = read_new(self._trained, as_rows(X, self.input_names))
        return rows.marked(answers.distances(self._trained, rows.x))

    def outside(self, X: Any) -> Bools:
        """Whether each row is unlike the training inputs, so that its interval may not hold."""
        return self.distance(X) > 1

    def distance_parts(self, X: Any) -> DistanceParts:
        """The distances of which `distance` is the largest, with Hotelling's T² and Q."""
        rows = read_new(self._trained, as_rows(X, self.input_names))
        parts = answers.distance_parts(self._trained, rows.x)
        rows.marked(parts.ratios["constant"])
        return parts

    def log_density(self, X: Any, Y: Any) -> Floats:
        """The log predictive density of each row of Y, in the data's units, as U scores it."""
        X, Y = as_rows(X, self.input_names), as_rows(Y, self.output_names)
        rows = self._read(X)
        y = answers.read_outputs(self._trained, read_beside(X, Y), len(rows.x))
        return rows.blanked(answers.log_densities(self._trained, rows.x, y))

    def interval(self, X: Any, level: float = 0.95, *, noise: bool = True) -> tuple[Floats, Floats]:
        """(lower, upper) bounds that hold each output of a new row with that probability.

        With ``noise=False``, here and below, they are for the function alone: the mean of many
        such rows.
        """
        level, noise = checks.probability("level", level), checks.yes_or_no("noise", noise)
        rows = read_new(self._trained, as_rows(X, self.input_names))
        lower, upper = answers.interval(self._trained, rows.x, level, noise=noise)
        warn_once(as_notices([*rows.findings, *mostly_outside(self._trained, rows.x)]))
        return self._shaped(rows.blanked(lower)), self._shaped(rows.blanked(upper))

    def std(self, X: Any, *, noise: bool = True) -> Floats:
        """Predictive standard deviations, scaled so that 1.96 of them hold 95% of new errors."""
        rows, noise = self._read(X), checks.yes_or_no("noise", noise)
        return self._shaped(rows.blanked(answers.deviations(self._trained, rows.x, noise=noise)))

    def covariance(self, X: Any, *, noise: bool = True) -> Floats:
        """The predictive covariance behind `std`, shape (rows, outputs, outputs)."""
        rows, noise = self._read(X), checks.yes_or_no("noise", noise)
        return rows.blanked(answers.covariance(self._trained, rows.x, noise=noise))

    def region(self, X: Any, level: float = 0.95) -> answers.Region:
        """Ellipsoids that hold all of a row's outputs at once with that probability."""
        level, rows = checks.probability("level", level), self._read(X)
        region = answers.region(self._trained, rows.x, level)
        return replace(region, centre=frozen(rows.blanked(region.centre.copy())))

    def sample(self, X: Any, draws: int = 1000, *, seed: int = 0, noise: bool = True) -> Floats:
        """New observations, drawn jointly over rows and outputs: shape (draws, rows, outputs)."""
        x = np.ascontiguousarray((rows := self._read(X)).x[:])
        count, seed = checks.draws_and_seed(draws, seed, len(x) * len(self.output_names))
        noise = checks.yes_or_no("noise", noise)
        values = answers.draws(self._trained, x, count, seed, noise=noise)
        rows.blanked(values.swapaxes(0, 1))
        return self._shaped(values)

    def posterior(self, mode: int = 0) -> ParameterLaw:
        """Rossi and Vila's posterior law of one mode's weights and noise precision."""
        from mlpselect._fitted.posterior import parameter_law

        return parameter_law(self._trained, "posterior", mode)

    def prior(self, mode: int = 0) -> ParameterLaw:
        """Rossi and Vila's prior law of one mode's weights and noise precision."""
        from mlpselect._fitted.posterior import parameter_law

        return parameter_law(self._trained, "prior", mode)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `load`. An existing file is replaced whole or not at all."""
        from mlpselect._storage.model_file import save

        save(self._trained, path)
        from mlpselect._fitted.disclosure import held_by_a_file, warn_of

        warn_of(held_by_a_file(self._trained))

    def compact(
        self, X: Any = None, *, loss: float = 0.02, max_weights: int = 1000, seed: int = 0
    ) -> Model:
        """The smallest network that imitates this model's centre and spread inside its domain.

        If none is close enough, it gives the closest, and warns.

        Parameters
        ----------
        X : array or frame, optional
            Inputs like those that it will be used on. By default, made-up ones like its
            training inputs.
        loss : float
            The share by which any output's RMSE may be expected to rise, outliers apart.
        max_weights : int
            For the centre and the spread together.
        seed : int
        """
        from mlpselect._export.imitate import imitate

        self._trained.refuse_if_reduced("compact", "Export it with exact=True, or save it.")
        trained, findings = imitate(self._trained, X, loss, max_weights, seed)
        warn_once(as_notices(findings))
        return Model(trained)

    def export(
        self,
        path: str | os.PathLike[str],
        to: str | None = None,
        *,
        prefix: str | None = None,
        intervals: bool = False,
        level: float | None = None,
        exact: bool = False,
        goals: Mapping[Any, Any] | None = None,
    ) -> None:
        """Write `predict` and `distance` in a form that runs without Python.

        The file holds no training row. A model that needs its rows, or is too large, is replaced
        by a close imitation, and a `SelectionWarning` states the loss.

        Parameters
        ----------
        path : str or path
        to : {"onnx", "c", "html", "xlsx"}, optional
            By default, the ending of `path` says which.
        prefix : str, optional
            The C functions are PREFIX_predict and PREFIX_distance. The default is "model".
        intervals : bool
            Whether C and ONNX get `interval` too. A page and a workbook always do.
        level : float, optional
            Of the intervals. The default is 0.95.
        exact : bool
            Writes the model itself, even if that holds training rows.
        goals : mapping, optional
            As for `optimize`. A page shows their limits, as specifications.

        Raises
        ------
        InputError
            If the model needs its rows, and no imitation keeps the rise in RMSE within 10%.
        """
        from mlpselect._export import export

        findings, held = export(self._trained, path, to, prefix, intervals, level, exact, goals)
        warn_once(as_notices(findings))
        from mlpselect._fitted.disclosure import warn_of

        warn_of(held)

    @property
    def network(self) -> Spec:
        """The candidate that was fitted; in a mix of sizes, the leading one."""
        return self._trained.spec

    @property
    def options(self) -> Options:
        """The settings that it was fitted with."""
        return self._trained.options

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that X must have. Columns without names are called x1, x2, ..."""
        return tuple(self._trained.inputs.names[j] for j in self._trained.used_inputs)

    @property
    def unnamed_columns(self) -> tuple[str, ...] | None:
        """If the training X had no column names: those made up for all its columns, in order."""
        return None if self._trained.inputs.named else self._trained.inputs.names

    @property
    def takes_missing_inputs(self) -> bool:
        """Whether X may have gaps, which widen the intervals. A model from `train` allows them."""
        return self._trained.predictor.input_law is not None

    @property
    def output_names(self) -> tuple[str, ...]:
        return self._trained.outputs.names

    @property
    def n_rows(self) -> int:
        """The number of training rows."""
        return self._trained.n_rows

    @property
    def n_parameters(self) -> int:
        """The leading network's weights and biases, or another kind's fitted numbers."""
        parts = self._trained.predictor.weighted_parts[: 1 if self._network else None]
        return sum(part.members[0].n_parameters for part, _ in parts)

    @property
    def parts(self) -> pandas.DataFrame | None:
        """A blend's parts, with their weight in the prediction of each output."""
        import pandas

        predictor, spec = as_fitted(self._trained).predictor, self._trained.spec
        if not (isinstance(predictor, Blend) and isinstance(spec, BlendOf)):
            return None
        names = [self.output_names[j] for j in predictor.outputs.free]
        if self._trained.is_reduced:
            names = [f"component {k + 1}" for k in range(len(names))]
        return pandas.DataFrame(predictor.recipe.centre.copy(), list(spec.parts), names)

    @property
    def limits(self) -> dict[str, tuple[float | None, ...]]:
        """For each output that has any, the (low, high) that it cannot pass."""
        limits = self._trained.predictor.outputs.limits
        pairs = zip(self.output_names, [] if limits is None else limits.T.tolist(), strict=False)
        return {
            name: tuple(end if np.isfinite(end) else None for end in ends)
            for name, ends in pairs
            if np.isfinite(ends).any()
        }

    @property
    def factors(self) -> int | None:
        """How many a PLS model has."""
        return (
            self._leader.factors
            if self._leader and len(self._trained.predictor.members) == 1
            else None
        )

    @property
    def hyperparameters(self) -> pandas.DataFrame | None:
        """A Gaussian process's length scales, signal and noise: a row for each output."""
        from mlpselect._fitted.posterior import hyperparameter_frame

        return (
            hyperparameter_frame(as_fitted(self._trained), self._leader) if self._leader else None
        )

    @property
    def objective(self) -> float | None:
        """The leading network's F, on standardised data."""
        return self._network.objective if self._network else None

    @property
    def log_likelihood(self) -> float | None:
        """The leading network's, on the training rows, in the data's units."""
        return self._trained.log_likelihood if self._network else None

    @property
    def log_evidence(self) -> float | None:
        """The leading network's, under the evidence prior, in the data's units."""
        return self._network.log_evidence if self._network else None

    @property
    def effective_parameters(self) -> float | None:
        """How many of the leading network's weights the data determine (evidence prior only)."""
        return self._network.effective_weights if self._network else None

    @property
    def noise_covariance(self) -> Floats:
        """Shape (outputs, outputs), in the data's units, or under a transform in its units."""
        self._trained.refuse_if_reduced("noise_covariance", "Use std, with and without noise.")
        mixture, matrix = self._trained.predictor, self._trained.predictor.outputs.matrix
        noise = mixture.law.variance_factor * mixture.typical_noise
        return np.asarray(matrix.T @ noise @ matrix)

    @property
    def coverage(self) -> Coverage:
        """How the 95% intervals did on fresh folds."""
        return self._trained.calibration.get().coverage

    @property
    def modes(self) -> tuple[Mode, ...] | None:
        """The networks of the mixture, the leading one first."""
        mixture = self._trained.predictor
        modes = tuple(
            Mode(each.hidden, float(share), each.objective, each.times_reached, each.symmetries)
            for member, share in zip(mixture.members, mixture.shares, strict=True)
            if (each := member.network)
        )
        return modes if self._network else None

    @property
    def layers(self) -> list[Layer] | None:
        """The leading network as (weights, bias) pairs, weights fan-in x fan-out.

        It maps raw inputs (every column of the training X, with 0/1 columns for each category
        after the first, and for each flag of a missing input) to raw outputs. None under SNV, a
        warp of skewed inputs or an output transform, which are not affine, and after a transfer.
        """
        trained, outputs = self._trained, self._trained.predictor.outputs
        leader = None if as_fitted(trained) is not trained else self._network
        affine = leader.inputs.as_affine(len(trained.inputs.owners)) if leader else None
        if leader is None or affine is None or outputs.transform.kind != "none":
            return None
        layers = [(weights.copy(), bias.copy()) for weights, bias in leader.layers]
        (matrix, offset), (weights, bias) = affine, layers[0]
        layers[0] = matrix @ weights, offset @ weights + bias
        weights, bias = layers[-1]
        shift = outputs.mean.shift if outputs.mean and not outputs.mean.softness.any() else 0
        layers[-1] = weights @ outputs.matrix, bias @ outputs.matrix + outputs.offset + shift
        return layers

    def __repr__(self) -> str:
        modes, inputs = len(self.modes or ()), len(self.input_names)
        fit = f"{self.options.prior} prior, {modes} mode{'s' * (modes != 1)}, " if modes else ""
        if self.factors is not None:
            fit = f"{self.factors} factor{'s' * (self.factors != 1)}, "
        moved = ", transferred" * (as_fitted(self._trained) is not self._trained)
        outputs = ", ".join(map(repr, self.output_names))
        if self._trained.is_reduced:
            outputs = f"{len(self.output_names):,} outputs"
        return (
            f"<Model: {self.network}{moved}, {inputs} input{'s' * (inputs != 1)} -> "
            f"{outputs}; {fit}{self.n_rows} rows>"
        )

    @property
    def _network(self) -> NetworkMember | None:
        return self._leader.network if self._leader else None

    @property
    def _leader(self) -> Member | None:
        predictor = as_fitted(self._trained).predictor
        is_led = self.network.hidden is not None or not isinstance(predictor, Blend)
        return predictor.members[0] if is_led else None

    def _read(self, X: Any) -> Reading:
        rows = read_new(self._trained, as_rows(X, self.input_names))
        if rows.findings:
            warn_once(as_notices(rows.findings), depth=1)
        return rows

    def _shaped(self, values: Floats) -> Floats:
        return values[..., 0] if self._trained.outputs.flat else values


def file_contents(model: Model) -> tuple[bytes, list[str]]:
    """What `save` would write and warn of, for a worker that may not share the caller's disk."""
    from mlpselect._fitted.disclosure import held_by_a_file
    from mlpselect._storage.model_file import as_bytes

    return as_bytes(model._trained), held_by_a_file(model._trained)


def from_file_contents(contents: bytes) -> Model:
    from mlpselect._storage.model_file import from_bytes

    return Model(from_bytes(contents))


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is run.

    Raises
    ------
    InputError
        If the file is missing, damaged, or of a newer format.
    """
    from mlpselect._storage.model_file import load as read

    return Model(read(path))


def transferred(
    model: Model, X_new: Any, Y: Any, X_original: Any
) -> tuple[Model, tuple[Notice, ...]]:
    """`Model.transfer`, for a caller that shows the notices itself."""
    from mlpselect._transfer.run import transfer

    model._trained.refuse_if_reduced("transfer", "Train on the new instrument's rows.")
    trained, findings = transfer(model._trained, X_new, Y, X_original)
    return Model(trained), as_notices(findings)


def categorical_inputs(model: Model) -> list[str]:
    """A file must give these as written, since they are codes and not amounts."""
    inputs = model._trained.inputs
    return [name for name, levels in zip(inputs.names, inputs.levels, strict=True) if levels]


def trained_in(model: Model) -> Trained:
    return model._trained


def notices_of(model: Model, X: Any) -> tuple[Notice, ...]:
    """What predicting these rows warns of: codes, and new levels."""
    return as_notices(read_new(model._trained, X).findings)


def has_numbered_inputs(model: Model) -> bool:
    """Whether it was fitted on a frame whose column labels are whole numbers."""
    return bool(model._trained.inputs.numbered)
