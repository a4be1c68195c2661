"""The result of comparing candidates."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Notice
from mlpselect._fitted.calibration import calibrated_coverage
from mlpselect._fitted.model import Model
from mlpselect._pickles import recorded
from mlpselect._result.candidate import SIGNS, Candidate
from mlpselect._settings import Options, complete
from mlpselect._spec import CandidateLike, Spec
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores, rank_correlation

if TYPE_CHECKING:
    import pandas


FIGURES = (
    *("u", "u_se", "gap", "gap_se", "fresh_u", "fresh_u_se", "cv", "aic", "bic", "msep"),
    *("test_log_density", "log_evidence", "effective_parameters", "fresh_gap", "fresh_gap_se"),
    "warm_u",
)
OUTPUT_FIGURES = ("rmse", "fresh_rmse", "test_rmse")


def json_number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _mixes_warm_and_fresh(candidates: Sequence[Candidate]) -> bool:
    """Whether only some have warm scores, which flatter and so compare only with each other."""
    return len({each._scores.is_fresh for each in candidates if each._scores}) > 1


@recorded
class Comparison(NamedTuple):
    """How much higher one candidate's U is than another's, on the same rows."""

    difference: float
    standard_error: float


class TestRows(NamedTuple):
    x: Floats  # encoded
    y: Floats
    source_rows: Indices | None = None  # as in a table. None: all that were given
    sample_names: tuple[str, ...] | None = None
    notices: tuple[Notice, ...] = ()


@recorded
@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Selection:
    """What `select` found. Print it for the table and the verdict.

    Attributes
    ----------
    candidates : tuple of Candidate
        In the order given.
    recommended : Candidate
        The simplest one within a standard error of the best.
    supported : tuple of Candidate
        Those within two standard errors of the best, which the data cannot tell from it.
    model : Model
        The one to predict with: the recommended candidate's, or with the evidence prior perhaps
        a mix of several sizes.
    verdict : str
        Which to use and why, in words.
    headline : str
        Its first sentence, which names `model`.
    outcome : str
        "network", "polynomial", "pls" or "gaussian_process"; for the linear model "linear_enough",
        "too_few_rows", "inconclusive" or "only_linear"; or "no_rival".
        From `eliminate_inputs`: "inputs_removed" or "all_inputs".
    stopped : str or None
        Where and why the automatic search stopped, if there was one.
    partial : bool
        Whether the time budget cut the work short.
    warnings : tuple of Notice
        Messages, each with a stable `code`.
    options : Options
    baseline : Candidate or None
        From `train`: the linear model that its gain is measured against.
    """

    candidates: tuple[Candidate, ...]
    recommended: Candidate
    supported: tuple[Candidate, ...]
    model: Model
    verdict: str
    headline: str
    outcome: str
    stopped: str | None
    partial: bool
    warnings: tuple[Notice, ...]
    options: Options
    baseline: Candidate | None = None
    _table: Table
    _test: TestRows | None
    _model_scores: Scores  # the fresh ones, if there are any
    _further: dict[str, Scores] = field(default_factory=dict)  # by the name of their set

    @property
    def n_rows(self) -> int:
        return len(self._table)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that some candidate uses."""
        used = self._table.input_columns(*(each.network for each in self.candidates))
        return tuple(self._table.inputs.names[j] for j in sorted(used))

    @property
    def output_names(self) -> tuple[str, ...]:
        return self._table.outputs.names

    @property
    def n_groups(self) -> int | None:
        """How many groups the rows were held out in, whether given or found."""
        return None if self._table.groups is None else int(self._table.groups.max()) + 1

    @property
    def weighted(self) -> bool:
        """Whether the rows' weights differ."""
        return bool(np.ptp(self._table.weights) > 0)

    @property
    def searched(self) -> bool:
        """Whether an automatic search chose the candidates, and ran to its end."""
        return self.stopped is not None

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the training rows' values and weights."""
        return self._table.fingerprint

    @property
    def held_out(self) -> pandas.DataFrame:
        """The predictions of `model`, refitted without each row, indexed by its 0-based position.

        The columns are NAME for each output, NAME_observed for each, log_density and weight. With
        repeated folds a row has a line for each repeat, and those lines share its weight. If the
        table has sample names, they come first, as sample.
        """
        from mlpselect._result.frames import held_out_frame

        return held_out_frame(self._model_scores)

    @property
    def test_predictions(self) -> pandas.DataFrame | None:
        """As `held_out`, for the test rows."""
        if self._test is None:
            return None
        from mlpselect._result.frames import frame_of_test_rows

        return frame_of_test_rows(self.model, self._test)

    @property
    def test_coverage(self) -> Floats | None:
        """For each output, the share of test rows inside the 95% intervals of `model`."""
        from mlpselect._result.frames import coverage_of_test_rows

        return None if self._test is None else coverage_of_test_rows(self.model, self._test)

    def best(self, criterion: str = "u") -> Candidate:
        """The best by "u", "fresh_u", "cv", "aic", "bic", "msep" or "log_evidence"."""
        name = checks.one_of(*SIGNS)("criterion", criterion)
        if not (scored := self._signed(name)):
            raise InputError(f"{name} was not computed for any candidate of this selection.")
        return max(scored, key=lambda candidate: scored[candidate])

    def compare(
        self,
        first: Candidate | CandidateLike,
        second: Candidate | CandidateLike,
        *,
        fresh: bool = False,
    ) -> Comparison:
        """U of `first` less U of `second`, with the standard error of their row-by-row differences.

        With `fresh`, or if only one of them has warm scores, on the fresh folds.
        """
        scores, pair = [], [self._find(first), self._find(second)]
        fresh = fresh or _mixes_warm_and_fresh(pair)
        for candidate in pair:
            if (each := candidate._fresh if fresh else candidate._scores) is None:
                raise InputError(f"{candidate.label} was not scored{' on fresh folds' * fresh}.")
            scores.append(each)
        return Comparison(*scores[0].lead_over(scores[1]))

    def rank_correlations(self) -> pandas.DataFrame:
        """Spearman's correlation of each two criteria, signed so that better agrees with better."""
        import pandas

        columns = {name: self._signed(name) for name in SIGNS if name != "fresh_u"}
        columns = {name: values for name, values in columns.items() if values}

        def correlation(a: dict[Candidate, float], b: dict[Candidate, float]) -> float:
            return rank_correlation([a[c] for c in a if c in b], [b[c] for c in a if c in b])

        values = [[correlation(a, b) for b in columns.values()] for a in columns.values()]
        return pandas.DataFrame(values, index=list(columns), columns=list(columns))

    def figures(self) -> pandas.DataFrame:
        """RMSE, bias, SEP, slope, R² and RPD of `model` for each output.

        One row each for the sets training and cross-validation, and where they apply, forward
        (in time), by design and test.
        """
        from mlpselect._result.frames import selection_figures

        return selection_figures(self)

    def lack_of_fit(self) -> pandas.DataFrame:
        """For each output, the F test of `model.equation()` against the scatter of repeated runs.

        Columns pure_error and lack_of_fit are standard deviations, and a p_value below 0.05 says
        that the equation misses something. Without repeats it is NaN.
        """
        from mlpselect._fitted.equation import lack_of_fit_frame

        return lack_of_fit_frame(self.model._trained)

    def relevance(self) -> pandas.DataFrame:
        """The inputs of `model`, most relevant first, with their effect in output deviations."""
        from mlpselect._result.frames import selection_relevance

        return selection_relevance(self)

    def suspect_rows(self) -> pandas.DataFrame:
        """The rows that lie too far from `model` to be noise, worst first. `row` counts from 0."""
        from mlpselect._result.frames import suspect_rows

        return suspect_rows(self)

    @property
    def channels(self) -> pandas.Series[float] | None:
        """The spectrum's wavelengths, by column name and in order. None if there is no spectrum."""
        from mlpselect._result.spectra import channel_positions

        return channel_positions(self)

    def screen(self) -> pandas.DataFrame:
        """The training samples with an odd spectrum or a doubtful reference value.

        `row` counts from 0, and `distance` is in multiples of the limit.
        """
        from mlpselect._result.screen import screen_frame
        from mlpselect._result.spectra import required_spectrum

        return screen_frame(self._model_scores, required_spectrum(self))

    def against_pls(self) -> pandas.DataFrame:
        """For each output, the held-out RMSE of `model` and of tuned PLS, and their difference."""
        from mlpselect._result.spectra import against_pls_frame

        return against_pls_frame(self)

    def pls_curve(self) -> pandas.DataFrame:
        """PLS's RMSECV for each output, pretreatment and number of factors, and its choice."""
        from mlpselect._result.spectra import pls_curve_frame

        return pls_curve_frame(self)

    def bands(self, count: int = 20) -> pandas.DataFrame:
        """How much each of about `count` bands of the spectrum moves each output's predictions."""
        from mlpselect._result.spectra import bands_frame

        return bands_frame(self, count)

    def pretreated(self, preprocess: str | Sequence[str] | None = None) -> pandas.DataFrame:
        """The training spectra after some steps: by default, those that `model` leans on most."""
        from mlpselect._result.spectra import pretreated_frame

        return pretreated_frame(self, preprocess)

    def to_frame(self) -> pandas.DataFrame:
        """One row for each candidate. Figures that were not computed are NaN."""
        import pandas

        rows = []
        for each in self.candidates:
            row: dict[str, Any] = {
                "network": each.label,
                "hidden": each.network._sizes,
                "n_parameters": each.n_parameters,
            }
            row |= {name: np.array(getattr(each, name), dtype=float).item() for name in FIGURES}
            for figure in OUTPUT_FIGURES:
                values = getattr(each, figure)
                for j, name in enumerate(self.output_names):
                    row[f"{figure}_{name}"] = math.nan if values is None else values[j]
            row |= {"recommended": each is self.recommended, "supported": each in self.supported}
            rows.append(row | {"flags": " ".join(each.flags)})
        return pandas.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold. A figure that is not finite is None."""
        return {
            "recommended": self._record(self.recommended),
            "candidates": [self._record(each) for each in self.candidates],
            "warnings": [notice.message for notice in self.warnings],
            "warning_codes": [notice.code for notice in self.warnings],
            "n_rows": self.n_rows,
            "inputs": list(self.input_names),
            "outputs": list(self.output_names),
            "verdict": self.verdict,
            "outcome": self.outcome,
            "stopped": self.stopped,
            "partial": self.partial,
            "options": self.options._plain(),
        }

    def details(self) -> str:
        """The table of candidates and the model's figures, as text to print."""
        from mlpselect._report.summary import details_text

        return details_text(self)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page with the verdict, table, plots and settings."""
        from mlpselect._report.page import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        from mlpselect._report.summary import selection_text

        return selection_text(self)

    def _repr_html_(self) -> str:
        from mlpselect._report.summary import selection_html

        return selection_html(self)

    def _signed(self, name: str) -> dict[Candidate, float]:
        if name == "u" and _mixes_warm_and_fresh(self.candidates):
            name = "fresh_u"
        values = {each: getattr(each, name) for each in self.candidates}
        return {c: SIGNS[name] * v for c, v in values.items() if v is not None and math.isfinite(v)}

    def _find(self, wanted: Candidate | CandidateLike) -> Candidate:
        if isinstance(wanted, Candidate):
            found = [each for each in self.candidates if each is wanted]
        else:
            network = complete(wanted, self.options)
            found = [each for each in self.candidates if each.network == network][:1]
            if not found and not isinstance(wanted, Spec):
                found = [each for each in self.candidates if each.network.hidden == network.hidden]
        if len(found) != 1:
            labels = "; ".join(each.label for each in self.candidates)
            raise InputError(f"{wanted!r} is not exactly one of the candidates: {labels}.")
        return found[0]

    def _record(self, candidate: Candidate) -> dict[str, Any]:
        record: dict[str, Any] = {"label": candidate.label, **candidate.network._plain()}
        record |= {"n_parameters": candidate.n_parameters}
        record |= {name: json_number(getattr(candidate, name)) for name in FIGURES}
        for figure in OUTPUT_FIGURES:
            values = getattr(candidate, figure)
            by_name = zip(self.output_names, [] if values is None else values, strict=False)
            record[figure] = {name: json_number(value) for name, value in by_name} or None
        codes = [flag.code for flag in candidate.flags]
        return record | {"supported": candidate in self.supported, "flags": codes}


def rows_of(selection: Selection) -> tuple[Floats, Floats]:
    """The encoded inputs and the outputs that it was fitted to."""
    return selection._table.x, selection._table.y


def held_out_coverage(selection: Selection) -> Floats | None:
    """`model.coverage.calibrated` at a part of its cost. None if it would take further fits."""
    scores = selection._further.get("forward", selection._model_scores)
    return (
        calibrated_coverage(scores) if scores.is_fresh and not selection.options.subsample else None
    )


def held_out_rmse(selection: Selection) -> Floats:
    """For each output, the RMSE of `Selection.held_out`, with no need of pandas."""
    return selection._model_scores.rmse


def has_many_outputs(result: Selection | Model) -> bool:
    """Whether they are shown together, as curves."""
    if isinstance(result, Selection):
        return result._table.has_many_outputs
    return result._trained.is_reduced


def varying_outputs(selection: Selection) -> Bools:
    return selection._table.varies
