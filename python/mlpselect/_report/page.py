"""A selection as one self-contained HTML page."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mlpselect import plot
from mlpselect._files.atomic import write_atomically
from mlpselect._findings import only_informs
from mlpselect._report import settings, summary
from mlpselect._report import summary as candidates
from mlpselect._report.calibration_page import calibration_parts
from mlpselect._report.drawing import MOST_NAMES, short
from mlpselect._report.input_sections import input_sections
from mlpselect._report.markup import code, document, element, lines, picture, section, table
from mlpselect._report.summary import held_out_rows, ran_fresh_folds, row_and_name
from mlpselect._report.text import figures_table, number, significant, told_apart

if TYPE_CHECKING:
    import pandas

    from mlpselect import Candidate, Selection

_MOST_PLOTTED_OUTPUTS, _MOST_OUTPUTS_IN_THE_VERDICT = 24, 3
_WEIGHTY_ROWS, _MOST_SUSPECTS = 5, 30
_RMSE_COLUMNS_BESIDE, _RMSE_COLUMNS_APART = 2, 6


def write_report(
    selection: Selection,
    path: str | os.PathLike[str],
    command: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """If a command line made the selection, `notes` say how it read the file."""
    write_atomically(path, page_html(selection, command, notes))


def page_html(selection: Selection, command: str | None = None, notes: Sequence[str] = ()) -> str:
    names = selection.output_names
    subject = " and ".join(map(short, names)) if len(names) <= 2 else f"{len(names)} outputs"
    title = f"Which {candidates.noun_for(selection)} for {subject}?"
    title = f"A model of {subject}" if selection.baseline else title
    comparison, accuracy = (
        _candidates(selection),
        [_figures(selection), _predictions(selection), _coverage(selection)],
    )
    calibration = calibration_parts(selection)
    return document(
        title,
        calibration.opening,
        *(element("p", line, "data") for line in summary.heading(selection)),
        *(element("p", f"Note: {note}", "data") for note in notes),
        _verdict(selection),
        *(
            element("p", notice, "aside" if only_informs(notice) else "warning")
            for notice in selection.warnings
        ),
        calibration.spectra,
        *([] if selection.baseline else [comparison]),
        *accuracy,
        *([] if calibration.spectra else _rows_and_inputs(selection)),
        *([comparison] if selection.baseline else []),
        _settings(selection, command),
        calibration.closing,
    )


def _rows_and_inputs(selection: Selection) -> list[str]:
    suspects = selection.suspect_rows()
    return [
        _weighty_rows(selection, suspects),
        _suspects(selection, suspects),
        *input_sections(selection.model),
        _relevance(selection),
    ]


def _verdict(selection: Selection) -> str:
    reasons = selection.verdict.removeprefix(selection.headline).lstrip("\n")
    headlines = selection.headline.splitlines() if selection.baseline else [selection.headline]
    kind = "answer" * bool(selection.baseline)
    words = "".join(element("strong", line, kind) for line in headlines) + element("span", reasons)
    stopped = element("p", selection.stopped) if selection.stopped else ""
    is_short = len(selection.output_names) <= _MOST_OUTPUTS_IN_THE_VERDICT
    errors = lines(summary.error_lines(selection)) if is_short else ""
    return f'<div class="verdict"><p>{words}</p>{stopped}{errors}</div>'


def _candidates(selection: Selection) -> str:
    every, options = selection.candidates, selection.options
    slanted = len(every) > 10 or any(len(c.label) > 12 for c in every)
    explanation = (
        "U is the mean log density of rows that a model was not fitted to: it rewards small "
        "errors and honest error bars. Fresh folds repeat the whole fit without those rows."
    )
    if any(c.warm_u is not None for c in every):
        explanation += (
            f" {str(options.refit).title()} refits start from the fit to all rows, which is "
            "quicker and flatters large networks."
        )
        if ran_fresh_folds(selection):
            explanation += " They only shortlist: the gaps and the RMSE are those of fresh folds."
    if options.criterion == "rmse":
        explanation += " In this run the RMSE decides, and U does not."
    return section(
        "The candidates",
        explanation,
        picture("U against size", 4.2 if slanted else 3.0, partial(plot.scores, selection)),
        *_candidate_tables(selection),
        element(
            "p",
            f"{'; '.join(candidates.marks(selection))}. The bars show one standard error of "
            "U. The gaps have their own, from row-by-row differences. Higher is better for U and "
            "evidence, and lower for the other criteria.",
            "note",
        ),
        *_flags(selection),
    )


def _candidate_tables(selection: Selection) -> Iterator[str]:
    """Columns that would run off a printed page get tables of their own."""
    columns = [
        replace(c, header=short(c.header, 40), cells=[short(cell, 120) for cell in c.cells])
        for c in candidates.candidate_columns(selection, candidates.flag_letters(selection))
    ]
    errors = [each for each in columns if each.is_of_an_output]
    apart = errors if len(errors) > _RMSE_COLUMNS_BESIDE else []
    main, *minor = candidates.split_if_wide([each for each in columns if each not in apart])
    marked = selection.candidates.index(selection.recommended)
    yield table(*candidates.as_rows(main), marked=marked)
    for first in range(0, len(apart), _RMSE_COLUMNS_APART):
        part = [columns[1], *apart[first : first + _RMSE_COLUMNS_APART]]
        yield table(*candidates.as_rows(part), marked=marked)
    yield from (table(*candidates.as_rows(part)) for part in minor)


def _flags(selection: Selection) -> Iterator[str]:
    """A flag's message holds one candidate's figures: the recommended one's, if it has the flag."""
    ordered: list[Candidate] = [selection.recommended, *selection.candidates]
    for flag_code, letter in candidates.flag_letters(selection).items():
        label, flag = next((c.label, f) for c in ordered for f in c.flags if f == flag_code)
        meaning = element("span", f" For {short(label, 60)}: {flag.message}")
        yield f'<p class="flag">{element("b", letter)}{element("code", flag_code)}{meaning}</p>'


def _held_out(selection: Selection) -> str:
    if ran_fresh_folds(selection):
        return "fresh folds"
    return "warm refits, which were not checked on fresh folds and may flatter the model"


def _figures(selection: Selection) -> str:
    return section(
        "Calibration figures",
        f"Of the model that is handed back. Cross-validation is by {_held_out(selection)}. Bias is "
        "the mean of predicted less observed, and SEP the standard deviation of those errors. "
        "The slope is of observed on predicted. RPD is the output's standard deviation over SEP.",
        table(*figures_table(selection.figures()), words=("output", "set")),
    )


def _predictions(selection: Selection) -> str:
    names = selection.output_names
    explanation = (
        "Each row was left out of the fit that predicts it. A curve in the residuals is a missed "
        "effect; a funnel suggests transforming the output. A triangle on an edge is off the scale."
    )
    if selection.held_out.index.has_duplicates:
        explanation += " The folds were repeated, and a row has a point for each repeat."
    if len(names) > _MOST_PLOTTED_OUTPUTS:
        explanation += (
            f" These are the first {_MOST_PLOTTED_OUTPUTS} of {len(names)} outputs; "
            "mlpselect.plot draws any of them."
        )
    pictures = (
        picture(
            f"Predicted against observed, and residuals, for {name}",
            3.2,
            partial(plot.predictions, selection, j),
            partial(plot.residuals, selection, j),
        )
        for j, name in enumerate(names[:_MOST_PLOTTED_OUTPUTS])
    )
    return section("Predicted against observed, and residuals", explanation, *pictures)


def _coverage(selection: Selection) -> str:
    names, coverage = selection.output_names, selection.model.coverage
    shares = {
        "held-out rows, before calibration": coverage.uncalibrated,
        "held-out rows": coverage.calibrated,
    }
    if (on_test_rows := selection.test_coverage) is not None:
        shares["test rows"] = on_test_rows
    rows = [
        [name, significant(coverage.widening[j]), *(_percent(each[j]) for each in shares.values())]
        for j, name in enumerate(names)
    ]
    return section(
        "Coverage of the 95% intervals",
        "The intervals are scaled to fit the errors on fresh folds. Each held-out row is checked "
        "against an interval that was scaled on other rows.",
        picture("Coverage", 1.0 + 0.3 * len(names), partial(plot.coverage, selection)),
        table(["output", "scaled by", *shares], rows, words=["output"]),
    )


def _percent(share: float) -> str:
    """The test rows may lack an output."""
    return "" if np.isnan(share) else f"{share:.1%}"


def _weighty_rows(selection: Selection, suspects: pandas.DataFrame) -> str:
    names, scored, listed = selection.output_names, held_out_rows(selection).by_row(), []
    values = scored.log_densities
    pull = scored.weights * (values - np.median(values))
    sizes = np.abs(scored.predicted - scored.observed)
    rounding = np.spacing(np.nanmax(np.abs(scored.observed), axis=0))
    with np.errstate(over="ignore"):
        sizes /= np.maximum(np.nanmedian(sizes, axis=0), rounding)
    # A row that is also a suspect shows the same output in both tables.
    shown = dict(zip(suspects["row"], map(names.index, suspects["output"]), strict=True))
    for place in np.argsort(pull)[:_WEIGHTY_ROWS]:
        row = scored.rows[place]
        j = shown.get(row, int(np.nanargmax(sizes[place])))
        rest = np.average(np.delete(values, place), weights=np.delete(scored.weights, place))
        listed.append(
            [
                *(scored.label(row), number(values[place], 2), number(rest), names[j]),
                *told_apart(scored.observed[place, j], scored.predicted[place, j]),
            ]
        )
    return section(
        "The rows that weigh most",
        f"These pull the model's U of {number(scored.u)} down furthest. Rows are counted from 1 "
        "among those given for training.",
        picture("Held-out log density of each row", 2.6, partial(plot.rows, selection)),
        table(
            ["row", "log density", "U without it", "furthest off", "observed", "predicted"],
            listed,
            words=["furthest off"],
        ),
    )


def _suspects(selection: Selection, suspects: pandas.DataFrame) -> str:
    is_student = selection.model.network.noise == "student"
    if suspects.empty:
        nothing = "No row lies too far from what the other rows predict."
        return section("Suspect rows", nothing) if is_student else ""
    explanation = (
        f"Too far from what the other rows predict: {len(suspects)} of {selection.n_rows} rows. "
        "Distance is in robust standard deviations. Trust is a row's weight under Student noise, "
        "where a typical row has about 1. "
    )
    if not is_student and not selection.baseline:
        explanation += (
            "This model trusts them fully; a network with noise='student' (--noise student) "
            "would not. "
        )
    if len(suspects) > _MOST_SUSPECTS:
        explanation += f"The worst {_MOST_SUSPECTS} are listed."
    names = dict(zip(suspects["row"], suspects.get("sample", ()), strict=False))
    listed = [
        [
            *(
                row_and_name(each["row"], names),
                number(each["distance"], 1),
                number(each["trust"], 2),
            ),
            *(each["output"], *told_apart(each["observed"], each["predicted"])),
        ]
        for each in suspects.head(_MOST_SUSPECTS).to_dict("records")
    ]
    headers = ["row", "distance", "trust", "furthest off", "observed", "predicted"]
    return section("Suspect rows", explanation, table(headers, listed, words=["furthest off"]))


def _relevance(selection: Selection) -> str:
    count = len(selection.input_names)
    height = 0.8 + 0.22 * count if count <= MOST_NAMES else 2.8
    return section(
        "Input relevance",
        "How far the predictions move when an input takes another row's value. It describes this "
        "model, not cause and effect, and correlated inputs share their credit.",
        picture("Relevance of each input", height, partial(plot.relevance, selection)),
    )


def _settings(selection: Selection, command: str | None) -> str:
    return section(
        "To repeat this run",
        settings.versions(selection),
        code([command]) if command else "",
        code(settings.python_call(selection)),
    )
