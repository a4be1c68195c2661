"""What a run found out: every code with its wording, and their public faces. Codes are stable."""

from __future__ import annotations

import shlex
import string
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mlpselect._errors import SelectionWarning, for_reader
from mlpselect._pickles import recorded

FOR_INFORMATION = frozenset(
    {
        "small_table",
        "dependent_outputs",
        "whole_numbers",
        "relation_kept",
        "space_filling",
        "best_run",
        "expected_gain",
        "less_likely",
        "blocks_left_out",
        "blocks_averaged",
        "axial_runs",
        "newton",
        "failed_runs",
        "not_inputs",
        "ordered",
        "limits_inferred",
        "constant_outputs",
        "spectrum_found",
        "spectrum_gaps",
        "components_chosen",
        "inputs_dropped",
        "dropped_rows",
        "left_out",
        "missing_outputs",
        "categorical",
        "transform_chosen",
        "inputs_unskewed",
        "missing_inputs",
        "few_values_allowed",
        "replicates_grouped",
    }
)
# Notes on how train went about it, which only its details and its report show.
FOR_DETAILS = frozenset({"inputs_unskewed", "transform_chosen", "components_chosen", "newton"})

_SPECTRUM = "The {count:,} inputs from {first!r} to {last!r} were taken as a spectrum"
_NO_SPECTRUM = "If they are not one, give ranges='none' (--ranges none)."
_FEWER_WEIGHTS = "Use fewer units or inputs, components= (--components), or prior='evidence'."
_SIZE = "{free} free weights against {distinct} distinct rows"
_UNCONVERGED = "stopped before converging. Raise decay or tolerance."
_FLATTERED = "Its score may be well above what new rows will give: "
_ON_TEST_ROWS = "Check it on test rows{is_warm:?, or try prior='evidence'}."
_CHECK_ROWS = "Check the values there{is_gaussian:?, or try noise='student' or a transform}."
_FOR_TAILS = (
    "Try noise='student' (--noise student) or a transform, and see suspect_rows() (--report)."
)
_TEST_ROWS_DIFFER = (
    "Expect that of rows like them, and check whether they lie outside the training rows, or "
    "whether those hold replicates that need groups= (--groups)."
)
_UNSURE = "so the standard errors, and all that is said to be clear or not, are unsure."

# CODE, or CODE.CASE where one code has several wordings. Beside Python's own formats there are
# those of _FORMATS, and {value:?text}, which is the text if the value is true.
WORDING = {
    "dependent_inputs": "The indices of {names:list} are doubtful: those inputs depend on others "
    "in the training rows, so the data cannot say which deserves the credit. See their effects.",
    "no_signal.indices": "There is no signal in {names:list}: on new rows the model does not "
    "clearly beat a constant, so no input gets a share.",
    "unplaced_curvature": "There is curvature in {name!r} that these runs cannot place: it may "
    "belong to any of {names:list}. The model shares it among them, and its bands allow for any "
    "one. suggest, without goals, gives the {count} runs that would place it.",
    "axial_runs": "The runs so far show curvature that they cannot place. {count} run{count:s} "
    "with one input at an end and the rest in the middle would place it, and such runs come first.",
    "blocks_averaged": "The {count} blocks differ by up to {spans:plain}. That was taken out of "
    "the results, so predictions and errors are for the average block.",
    "blocks_left_out": "A design's block is no setting, so {names:list} took no part.",
    "blocks_left_out.averaged": "A design's block is no setting, so the predictions average over "
    "{names:list}.",
    "less_likely": "No setting meets the limits with a probability of {wanted:g}, so the search "
    "kept to {chance:.2f}, which is about the best there is.",
    "whole_numbers": "Kept to whole numbers, as in the rows so far: {names:list}. A space with a "
    "decimal point, such as (1.0, 8.0) (--space NAME=1.0:8.0), allows any value.",
    "relation_kept": "The runs keep to {text}. "
    "keep_relations=False (--no-keep-relations) frees them.",
    "specification_unmet": "No setting meets the limit of {limit}: the best prediction is "
    "{best:.4g}. The nearest setting is given.",
    "specification_unmet.together": "Each limit can be met, but not all together. Easing {limits} "
    "would be enough. The nearest setting is given.",
    "specification_unmet.several": "Each limit can be met, but not all together, and easing one is "
    "not enough. The nearest setting is given, which misses {limits}.",
    "specification_unmet.unlikely": "No setting meets the limits with a probability of "
    "{wanted:g}. The best has {chance:.2f}.",
    "settings_outside": "The space leads outside the training rows, for {count} of {of} "
    "setting{of:s}. Predictions and intervals may be far off there: confirm them by a run.",
    "fewer_settings": "Only {count} distinct setting{count:s} could be given, not {wanted}.",
    "space_filling": "These runs fill the space: there are too few results for a model so far, "
    "or they are all equal.",
    "best_run": "The best run so far for {name!r} is {run}.",
    "best_run.within": "Within the limits, the best run so far for {name!r} is {run}.",
    "best_run.safest": "Runs that meet all limits so far: {count}. The safest is {run}.",
    "best_run.nearest": "No run meets all limits so far. The nearest is {run}.",
    "expected_gain": "This round is expected to improve {gains}. That is a rough guide: stop "
    "when two rounds running promise less than is worth the work.",
    "expected_gain.chance": "The chance that a run of this round meets all limits is roughly "
    "{chance:.0%}.",
    "goal_unused": "The goal for {names:list} took no part: "
    "it needs 3 results that are not all equal.",
    "imitated": "The model {why}, so the export is an imitation of it. Inside the training data "
    "that is expected to raise an output's RMSE by {loss:.1%}, and its intervals allow for that. "
    "exact=True (--exact) exports the model itself.",
    "loose_imitation": "The closest imitation of at most {most:,} weights is expected to raise an "
    "output's RMSE by {found:.1%}, not the {loss:.1%} asked for. Its intervals allow for that. "
    "Raise max_weights (--max-weights) for a closer one.",
    "loose_imitation.spread": "With at most {most:,} weights, the widths of the imitation's "
    "intervals are typically {found:.0%} off the model's. Raise max_weights (--max-weights) for "
    "closer ones.",
    # Candidates that were not scored.
    "saturated": f"Not scored: with {_SIZE} in a fold it can fit them exactly. {_FEWER_WEIGHTS}",
    "saturated.fit": f"The network is saturated: with {_SIZE} it can fit them exactly, and may "
    f"predict badly. {_FEWER_WEIGHTS}",
    "saturated.some": "Saturated, so not scored: {labels:plain}. They have more weights than the "
    "rows can determine; components= (--components) or prior='evidence' would let them compete.",
    "saturated.all": "Every candidate is saturated under the conjugate prior, so the evidence "
    "prior was used. Set prior='evidence', or reduce the inputs with components=.",
    "not_fitted": "Not scored: {reason}",
    "not_fitted.test": "No figures for the test rows: {reason}",
    "not_fitted.some": "Set aside: {labels:plain}. The reason: {reason}",
    "not_reached": "Not scored: the time budget ran out. Allow more time.",
    "not_finite": "Its score is not finite. Look for extreme values in the table.",
    "not_finite.some": "No finite score, so not ranked: {labels:plain}.",
    # A candidate's fit and scores.
    "nearly_saturated": f"With {_SIZE} in a fold, its U may be far too high. {_FEWER_WEIGHTS}",
    "not_converged.fit": f"The fit {_UNCONVERGED}",
    "not_converged.process": "The search for its hyperparameters stopped before converging. "
    "Fewer inputs, or components, make it easier.",
    "not_converged.refits": "{share:.0%} of its refits " + _UNCONVERGED,
    "not_converged.both": "{share:.0%} of its refits, and the fit to all rows, " + _UNCONVERGED,
    "chains_disagree": "Its chains found different functions, which lie {ratio:.1f} times as far "
    "apart as each one's own error bars allow. The intervals include that. Raise starts, or for "
    "a table with little noise try prior='evidence'.",
    "poor_fit": "Fits on fresh folds score {fresh:.2f}, but its own fit to all rows only "
    "{warm:.2f}, so expect the lower figure of this model.",
    "noise_free": "It fits an output, or a mix of them, with next to no noise, so densities "
    "measure numerical precision. Go by RMSE too, and check that no input gives the output away.",
    "few_distinct_outputs": "In many rows {names:list} keeps to a few distinct values, which a "
    "network can hit exactly, so U may be far above what new rows will give. Trust RMSE, or use a "
    "classifier.",
    "optimistic.falls": _FLATTERED
    + "U falls from {warm:.2f} to {fresh:.2f} on fresh folds. "
    + _ON_TEST_ROWS,
    "optimistic.unsure": _FLATTERED + "its standard error is {error:.2f}. " + _ON_TEST_ROWS,
    "optimistic.discrete": _FLATTERED + "one missed value of a discrete output can outweigh all "
    "the hits. " + _ON_TEST_ROWS,
    "optimistic.unchecked": _FLATTERED + "it is nearly saturated, and was not checked on fresh "
    "folds. " + _ON_TEST_ROWS,
    "optimistic.test": "Its score, {stated:.2f}, is well above the {tested:.2f} that the test rows "
    "give. Check whether they differ from the training rows.",
    "few_rows_dominate.score": "The score hangs on {rows:rows}, and would otherwise be "
    "{shift:.2f} higher. " + _CHECK_ROWS,
    # The recommended candidate.
    "few_rows_dominate.lead": "Its lead over {rival} is gone without {rows:rows}. " + _CHECK_ROWS,
    "at_edge.largest": "It is the largest network tried. Try larger ones too.",
    "at_edge.smallest": "It is the smallest tried. Try smaller ones and the linear model.",
    "output_worse": "Another candidate has smaller errors. This one predicts {cases:worse}."
    "{by_u:? U also weighs the error bars; to decide by "
    "the errors alone, use criterion='rmse' (--criterion rmse).}{several:? If one output matters "
    "most, select for it alone.}",
    "heavy_tails": "Its held-out errors in {names:list} are heavy-tailed: a few rows are far off, "
    f"and they sway both U and RMSE. {_FOR_TAILS}",
    "heavy_tails.rival": "On a typical row {rival} does better, but its errors in {names:list} are "
    f"heavy-tailed, and U punishes its few large ones. {_FOR_TAILS}",
    "small_table": "With only {count} {what}, these figures are rough: the 95% intervals rest on "
    "the largest held-out error, and on some such tables hold under 80% of new rows.",
    "wide_intervals": "The intervals of {name!r} are {times:.1f} times as wide as they would be "
    "without {rows:rows}. Check the values there.",
    "no_signal": "On held-out rows it does not clearly predict {names:list} better than a constant "
    "does, or hardly better. Look for outliers, other inputs or more rows before relying on it.",
    "few_units.weights": "The {what} weigh so unequally that they count as {count:.1f}, "
    f"{_UNSURE} Even them out if you can, or check on test rows.",
    "few_units.rows": "Only {count} rows were scored, "
    f"{_UNSURE} Score more rows, or check on test rows.",
    "few_units.groups": "Only {count} groups were scored, "
    f"{_UNSURE} Get more groups, or check on test rows.",
    "serial_errors": "Neighbouring rows have similar errors in {name!r} (correlation "
    "{correlation:.2f}), so the scores hold only for rows in between, and favour networks that "
    "follow the drift. For later rows use shuffle=False (--no-shuffle); for new batches, groups= "
    "(--groups).",
    # The run.
    "partial": "The time budget of {seconds:g} s ran out, so this verdict is partial: some "
    "candidates or checks are missing. Allow more time.",
    "newton": "Leave-one-out used one Newton step a row, with exact refits only where that is not "
    "to be trusted (the default above {rows:,} rows, or fewer with many outputs). "
    "refit='warm' refits all.",
    "spectrum_found": _SPECTRUM + ". " + _NO_SPECTRUM,
    "spectrum_found.beside": _SPECTRUM + ", with {names:list} beside it. " + _NO_SPECTRUM,
    "spectrum_gaps": "The spectrum has a gap after {names:list}. No derivative or trend is taken "
    "across a gap. To cut ranges after the derivatives, give ranges= (--ranges), not inputs=.",
    "irregular_axis.order": "The channels are out of order, first at {name!r}. They were "
    "sorted by the numbers in their names: check that those are the wavelengths.",
    "irregular_axis.spacing": "The channels are unevenly spaced, from {least:.3g} to "
    "{most:.3g} apart. Derivatives are taken per channel, so their window covers more of the axis "
    "in some places than in others. To avoid that, resample the spectra to an even grid.",
    "components_chosen": "The {inputs:,} inputs of these {rows:,} rows were reduced to components, "
    "chosen on fresh folds: networks did best on {count} {kind} component{count:s}{steps}. Set "
    "components= (--components) to a number, or to 'none', to decide for yourself.",
    "inputs_dropped": "Networks scored clearly better without {names:plain}, so the search went on "
    "without {pronoun}. Each fold chose its own inputs, so U allows for the choice.",
    "test_worse.coverage": "The 95% intervals of {name!r} held only {held:.0%} of the {count} test "
    f"rows. {_TEST_ROWS_DIFFER}",
    "test_worse.rmse": "The RMSE of {name!r} is {tested:.3g} on the {count} test rows, against "
    "{stated:.3g} on held-out training rows. " + _TEST_ROWS_DIFFER,
    "test_worse.many": "The test rows' RMSE is {ratio:.1f} times that of held-out training rows, "
    "and their 95% intervals held {held:.0%}. " + _TEST_ROWS_DIFFER,
    "unused_option": "{names:plain} had no effect: {reason}.",
    "failed": "{failed} of {count} selections failed ({names:list}). The first: {error}",
    "no_model": "{count} of {of} rows are left blank, since the batch has no table {names:list}.",
    "no_model.failed": "{count} of {of} rows have blanks, since the selection failed for "
    "{names:list}. The batch's summary says why.",
    # What train chose.
    "transform_chosen": "{name!r} is fitted after a {kind} transform, which scored clearly better.",
    "missing_inputs": "Cells missing among the inputs: {count:,}, in {names:list}. Their rows were "
    "kept, and count less where the input matters.",
    "missing_inputs.telling": "The outputs differ where {names:list} is missing, so the model "
    "takes that as information. New rows must lack values for the same reasons.",
    "inputs_unskewed": "Skewed inputs were evened out by a log or a power: {names:list}.",
    "few_values_allowed": "Many rows share a few values of {names:list}. Predictions lie "
    "between them, so go by the RMSE, not by log densities.",
    "slips_discounted": "The other rows contradict {name!r} in {rows:rows} so grossly that it was "
    "discounted there as a slip. It still counts in the RMSE. Correct it, or leave it out.",
    "limits_inferred": "Predictions and intervals keep to the limits that the values keep to: "
    "{ranges:plain}. limits= (--limits) sets others, and limits={{}} (--limits none) sets none.",
    "replicates_grouped": "The {rows} rows are {count} samples with their replicates, which were "
    "held out together. groups=False (--groups none) leaves them apart.",
    # The table.
    "dropped_rows": "{dropped} of {given} rows were left out for a missing value or zero weight.",
    "dropped_rows.pending": "Set aside as pending, with no result so far: {rows:rows}.",
    "missing_outputs": "{cells:,} of {of:,} output cells are missing. Their {rows:,} rows were "
    "kept: each is fitted and scored on the outputs that it has.",
    "categorical": "Taken as categories: {names:list}.",
    "constant_outputs": "The same in every row, and so predicted as that constant: {names:list}.",
    "dependent_outputs": "The outputs are linearly dependent, so {names:list} is worked out from "
    "{others:list}. Densities and criteria are those of the fitted outputs; nothing needs "
    "changing.",
    "nearly_dependent_outputs": "The other outputs give {names:list} to within {share:.0%} of its "
    "spread. If the rest is rounding, as in shares that sum to 100, densities partly score that "
    "rounding: leave it out, and work it out from the others.",
    "extreme_value": "{which} {name!r} holds {value:g} in row {row}, so far from the other rows "
    "that they look alike beside it. If it stands for a missing value, blank it or give "
    "missing=[{value:.10g}] (--missing={value:.10g}); if it is real, consider the column's "
    "logarithm.",
    "extreme_value.error": "Most of the error of {name!r} comes from row {row}, where {input!r} is "
    "{value:g}, far beyond all other rows. Without that row the RMSE is {rest:.3g}, not "
    "{whole:.3g}. Check the value.",
    "sparse_column": "If a value of {names:list} also stands for the empty cells below it, an "
    "input is lost. Fill it down, or give the workbook with its merged cells.",
    "failed_runs": "The runs in {rows:rows} failed. optimize keeps away from their settings.",
    "not_inputs": "Not used as inputs, since they name, date or number the rows: {names:list}. "
    "inputs= (--inputs) overrides this.",
    "ordered": "{name!r} puts the rows in order of time. order=False (--order none) ignores that.",
    "later_rows": "These figures hold for rows between the others in time. Tested forward, the "
    "RMSE is {rmse:plain}. To assess that, give outer folds that train only on the past.",
    "coded_rows": "{names:list} holds a code for 'not measured' in {rows:rows}, so no prediction "
    "is given there. Leave such cells empty, or fit with missing=[] if the values are real.",
    "unseen_level": "{name!r} holds {levels:list}, not seen in training. Those rows get the "
    "average over the levels {known:list}, and are marked outside.",
    "mostly_outside": "Most of these rows lie outside the training data, where intervals may not "
    "hold. The column 'outside' of the predictions marks them.",
    "mostly_outside.predicted": "{count} of {of} rows {verb} outside the training data, where "
    "predictions and intervals may be far off: {places}. {furthest} {reason}.",
    "mostly_outside.batch": "Outside their own model's training data, in {count} of {of} rows: "
    "{places}.",
    "mostly_outside.scored": "The figures include rows that lie outside the training data, {count} "
    "of {of}: {places}.",
    "left_out": "{count:,} of {given:,} {which}rows were left out as asked: {rows:plain}.",
    "levels_merged": "In {name!r}, spellings were taken as one level: {spellings:plain}."
    "{by_case:? To keep those that differ in letter case apart, name the column in categorical= "
    "(--categorical).}",
    "mixed_units": "Components are taken of columns as they are, but {large!r} varies "
    "{ratio:,.0f} times as much as {small!r}, so the small columns hardly count. If the units "
    "differ, use preprocess='scale' (--preprocess scale).",
    "beside_spectra": "Beside the {count:,} channels from {first!r} to {last!r}, the inputs hold "
    "{names:list}. Other lab results will not be known for new samples, and flatter the scores: "
    "leave them out. If they are real inputs, name all inputs with inputs= (--inputs).",
    "label_as_input": "{names:list} is used as an input, but seems to number or date the samples. "
    "If so, leave it out.",
    "output_among_inputs": "{name!r} is a linear function of the input {source!r}, but for "
    "rounding. If that column is the output again, leave it out of the inputs.",
    "replicates.warm": "The {rows} rows are {count} samples with their replicates. These scores "
    "hold out single rows, so they partly hold for samples measured again. Fresh folds "
    "(confirm=True) or groups='auto' (--groups auto) test new samples.",
    "replicates.few": "{count} of {rows} rows repeat another's inputs, at only {samples} settings, "
    "so the scores hold for those settings. groups='auto' (--groups auto) tests new ones.",
    "designed": "The inputs {names:list} take only {cells} joint values, so the scores hold for "
    "new rows with one of those {cells}, and a new combination can be predicted far worse. To test "
    "that, use groups={names} (--groups {names:shell}).",
    # A calibration in service.
    "odd_spectra": "Unlike the other spectra: {cases}. Scan again if you can. They stay in the "
    "fit, but not in the domain. See screen() (--report); leave_out= (--leave-out) drops a "
    "sample.",
    "doubtful_references": "The spectra are ordinary but the reference values doubtful for "
    "{cases}. Check them with the laboratory. They stay in the fit. See screen() (--report); "
    "leave_out= (--leave-out) drops a sample.",
    "resampled": "The new instrument's {new} are resampled to the model's {old}. The transferred "
    "model reads the new instrument's columns.",
    "weak_transfer": "On the new instrument the error in {names:list} is over {share:.0%} of the "
    "calibration's standard deviation, which leaves little worth predicting. Use more samples, "
    "scanned on both instruments, or train again on the new one.",
    "bias": "{name!r} is predicted {size:.3g} too {side} on average (p = {p:.1g}). Correct that "
    "with transfer, if the reference values are right.",
    "slope": "The slope of {name!r} is {slope:.3g}, not 1 (p = {p:.1g}), so its error depends on "
    "its level. Correct that with transfer, or extend the calibration.",
    "error_grown": "Apart from any bias, the error in {name!r} is {sep:.3g} (SEP), against "
    "{expected:.3g} when the model was made (p = {p:.1g}). Check the instrument and the "
    "laboratory; if the samples have changed, train again with these among them.",
    # The estimate of the number of units.
    "at_max_units": "The estimate, {units}, is the largest size tried, so the true size may be "
    "larger, or the data may not come from such a network. Raise max_units (--max-units).",
    "at_bound": "The chosen fit has a weight at the bound of {bound:g}. Either the truth lies "
    "beyond it, or a unit serves only a few rows; both can add units. See whether a larger bound "
    "(--bound) gives the same estimate.",
    "at_eta": "The chosen fit has a unit as flat as eta={eta:g} allows, which stands for a linear "
    "trend or a gentle curve. See whether a smaller eta (--eta) gives the same estimate, and "
    "whether select prefers the linear model.",
    "few_rows": "The chosen fit has {weights} weights behind each output and only {distinct} "
    "distinct rows, so it can follow the noise and the estimate is unsure. Use select, or fewer "
    "inputs or components= (--components).",
    "not_converged.units": "The chosen fit or the one below it did not converge, so its likelihood "
    "may be too low. Try more starts (--starts) or a smaller bound (--bound).",
    "noise_mismatch": "The chosen fit's residuals have {ratio:.2g} times the given noise variance. "
    "Too small a variance adds units, and too large a one hides them. Check it, or leave "
    "noise_variance (--noise-variance) out.",
    "copied_rows": "{copies} of the {rows} rows are exact copies of others. They count as new "
    "evidence, which adds units. Remove them, unless they are separate measurements.",
    "close_call": "The estimate, {units}, leads {rival} by only {margin:.2f} in score. It takes "
    "more rows to tell them apart.",
    "penalty": "This penalty is not known to find the true size: {reasons}. Use penalty='bic' "
    "(--penalty bic).",
}
CODES = frozenset(key.partition(".")[0] for key in WORDING)


def listing(
    items: Sequence[Any], most: int = 8, show: Callable[[Any], str] = repr, between: str = ", "
) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(map(show, items[:most])) + rest


_FORMATS: dict[str, Callable[[Any], str]] = {
    "list": listing,
    "plain": lambda items: listing(
        items, 12, str, "; " if any("," in item for item in items) else ", "
    ),
    "rows": lambda rows: f"row{'s' * (len(rows) > 1)} {listing(rows, 5, str)} (counted from 1)",
    "s": lambda count: "s" * (count != 1),
    "shell": lambda names: shlex.quote(",".join(names)),
    "worse": lambda cases: ", and ".join(
        f"{name!r} clearly worse than {rival} does (RMSE {ours:.3g} against {theirs:.3g})"
        for name, rival, ours, theirs in cases
    ),
}


class _Formatter(string.Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if spec.startswith("?"):
            return spec[1:] if value else ""
        if spec in (".2g", ".3g", ".4g"):  # 1230, and not 1.23e+03
            return f"{float(format(value, spec)):g}"
        return _FORMATS[spec](value) if spec in _FORMATS else format(value, spec)


def in_words(key: str, values: Mapping[str, Any]) -> str:
    return for_reader(_Formatter().vformat(WORDING[key], (), values))


class Finding:
    """A code with its values. `key` is the code, or CODE.CASE where a code has several wordings.

    `worded` is the message of one that was put into words earlier, as a table's notices are.
    """

    def __init__(self, key: str, *, worded: str = "", **values: Any) -> None:
        self.key, self.worded, self.values = key, worded, values
        self.code = key.partition(".")[0]

    @property
    def message(self) -> str:
        return self.worded or in_words(self.key, self.values)

    def flag(self) -> Flag:
        return Flag(self.code, self.message)

    def notice(self) -> Notice:
        return Notice(self.message, self.code)


@recorded
class Flag(str):
    """A candidate's flag. It is the code itself, so ``"saturated" in candidate.flags`` works."""

    message: str

    def __new__(cls, code: str, message: str = "") -> Flag:
        flag = super().__new__(cls, code)
        flag.message = message
        return flag

    @property
    def code(self) -> str:
        return str.__str__(self)


@recorded
class Notice(str):
    """A selection's warning. It is the message itself, and has a stable `code`."""

    code: str

    def __new__(cls, message: str, code: str = "") -> Notice:
        notice = super().__new__(cls, message)
        notice.code = code
        return notice

    @property
    def message(self) -> str:
        return str.__str__(self)


def as_flags(findings: Iterable[Finding]) -> tuple[Flag, ...]:
    """A flag for each code, with its first finding's message."""
    return tuple(dict.fromkeys(finding.flag() for finding in findings))


def as_notices(findings: Iterable[Finding]) -> tuple[Notice, ...]:
    return tuple(finding.notice() for finding in findings)


def only_informs(message: str) -> bool:
    return isinstance(message, Notice) and message.code in FOR_INFORMATION


def lead_for(message: str) -> str:
    return "Note" if only_informs(message) else "Warning"


def warn_once(notices: Sequence[Notice], depth: int = 0) -> None:
    """Gives one warning for all that do more than inform, at the caller of a public function.

    `depth` is how many calls below that function this one is made.
    """
    if serious := [notice for notice in notices if not only_informs(notice)]:
        warnings.warn("\n".join(serious), SelectionWarning, stacklevel=3 + depth)
