"""A model's score on later samples, as one self-contained HTML page."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import mlpselect
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.figures import FALSE_ALARM, TESTS, failed_tests, tests_in_words
from mlpselect._fitted.rebuilt import calibration_rows
from mlpselect._fitted.trained import Trained
from mlpselect._fitted.validation import Validation
from mlpselect._report import acceptance, drawing, spectral_plots
from mlpselect._report.drawing import BLUE, GREY, PALE, VERBATIM, short
from mlpselect._report.markup import code, document, element, picture, section, table
from mlpselect._report.spectral_sections import T2_AND_Q, Samples, SpectralSections
from mlpselect._report.text import figure_text, number, significant, told_apart

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from mlpselect import Model

_MOST_PLOTTED, _MOST_LISTED = 24, 40


def write_validation(
    path: str | os.PathLike[str],
    model: Model,
    figures: pandas.DataFrame,
    samples: Validation,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> None:
    """`figures` are those of `Model.score`. `notes` say how a command read its file."""
    y, level, outputs = samples.observed, samples.level, model.output_names
    outside = (samples.distance > 1) @ (1 * ~np.isnan(y))
    subject = " and ".join(map(short, outputs)) if len(outputs) <= 2 else f"{len(outputs)} outputs"
    plots = (
        picture(
            f"Predicted against reference, and errors in order, for {name}",
            3.0,
            *(partial(plot, samples, j, name) for plot in (_against_reference, _in_order)),
        )
        for j, name in enumerate(outputs[:_MOST_PLOTTED])
        if not np.isnan(y[:, j]).all()
    )
    page = document(
        f"Validation of {subject} on {len(y):,} samples",
        acceptance.key_figures(figures.to_dict("records"), y, outside.tolist(), level),
        element("p", acceptance.KEY, "note"),
        _verdict(figures, samples),
        _tests(figures),
        section(
            "Predictions",
            f"The bars are the {100 * level:g}% intervals. On the right the samples are in the "
            "order given, where a drift shows as a trend.",
            *plots,
        ),
        *_domain(samples.trained, samples),
        _listed(samples, outputs),
        section(
            "Record",
            f"mlpselect {mlpselect.__version__}. The model: {repr(model)[8:-1]}. Fingerprint of "
            f"its training data: {samples.trained.fingerprint[:16]}.",
            *(element("p", note, "note") for note in notes),
            code([command]) if command else "",
        ),
        acceptance.signature(),
    )
    write_atomically(path, page)


def _verdict(figures: pandas.DataFrame, samples: Validation) -> str:
    failed = [finding.message for finding in failed_tests(figures)]
    headline = tests_in_words(figures)
    if count := len(samples.outside):
        failed.append(f"Outside the calibration: {count} of {len(samples.names)} samples.")
    warnings = "".join(element("p", message, "warning") for message in failed)
    return f'<div class="verdict"><p>{element("strong", headline)}</p></div>{warnings}'


def _tests(figures: pandas.DataFrame) -> str:
    def result(chance: float) -> str:
        if math.isnan(chance):
            return "not tested"
        shown = "< 0.001" if chance < 0.001 else f"= {number(chance)}"
        return f"{'FAIL' if chance < FALSE_ALARM else 'pass'} (p {shown})"

    rows = [
        [
            short(row["output"], 60),
            *(figure_text("bias", row), result(row[TESTS[0]])),
            *(figure_text("slope", row), result(row[TESTS[1]])),
            *(figure_text("sep", row), significant(row["expected_rmse"]), result(row[TESTS[2]])),
        ]
        for row in figures.to_dict("records")
    ]
    headers = ["constituent", "bias", "is 0", "slope", "is 1", "SEP", "expected", "has not grown"]
    return section(
        "Tests",
        "Bias and slope have t tests. SEP, the standard deviation of the errors, has an F test "
        "against the held-out error of the model's own samples. The p-values allow for the number "
        f"of tests (Holm), so a sound model fails any of them at most {FALSE_ALARM:.0%} of the "
        "time. A pass on few samples is weak evidence.",
        table(headers, rows, words=["constituent"]),
    )


def _against_reference(samples: Validation, j: int, name: str, *, ax: Axes) -> None:
    points = np.column_stack([samples.observed[:, j], samples.predicted[:, j]])
    limits = drawing.padded(np.nanmin(points), np.nanmax(points))
    ax.set(xlim=limits, ylim=limits, ylabel="predicted")
    ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=0)
    drawing.scatter(ax, points[:, 0], points[:, 1], abs(points[:, 1] - points[:, 0]), BLUE)
    ax.set_xlabel(f"reference {short(name)}", **VERBATIM)


def _in_order(samples: Validation, j: int, name: str, *, ax: Axes) -> None:
    predicted, order = samples.predicted[:, j], np.arange(1, len(samples.names) + 1)
    errors = predicted - samples.observed[:, j]
    ends = predicted - samples.upper[:, j], predicted - samples.lower[:, j]
    ax.bar(order, ends[1] - ends[0], 1.0, ends[0], color=PALE, zorder=0, rasterized=True)
    reach = max(np.nanmax(abs(errors)), np.median(np.abs(ends)))
    ax.set(ylim=drawing.padded(-reach, reach, 0.1), xlabel="sample, in order")
    ax.set_ylabel("predicted − reference")
    ax.locator_params(axis="x", integer=True)
    ax.axhline(0, color=GREY, linewidth=0.8)
    drawing.scatter(ax, order.astype(float), errors, abs(errors), BLUE)
    worst = [row for row in np.argsort(-abs(errors))[:3].tolist() if samples.missed[row, j]]
    names = {row: samples.names[row] for row in worst}
    spectral_plots.name_points(ax, np.column_stack([order, errors]), names)


def _domain(trained: Trained, samples: Validation) -> list[str]:
    later = Samples("these samples", samples.x, samples.outside)
    if samples.spectrum is None:
        painter = partial(spectral_plots.t2_against_q, [(later.label, samples.parts, later.marked)])
        plot = picture("T² against Q", 3.2, painter)
        return [section("The samples against the calibration", T2_AND_Q, plot)]
    rebuilt = calibration_rows(trained.domain.get(), np.median(samples.x, axis=0))
    calibration = Samples(spectral_plots.CALIBRATION, rebuilt, {})
    sections = SpectralSections(trained, samples.spectrum, calibration)
    return [
        sections.spectra(later, "Samples outside the calibration"),
        sections.bands(),
        sections.scores(later, is_rebuilt=True),
    ]


def _listed(samples: Validation, outputs: Sequence[str]) -> str:
    rows, distance = [], samples.distance
    for row, name in samples.outside.items():
        rows.append([short(name, 60), "outside", number(distance[row], 2), "", "", ""])
    for row, j in np.argwhere(samples.missed & (distance <= 1)[:, None]).tolist():
        values = told_apart(samples.observed[row, j], samples.predicted[row, j])
        start = [short(samples.names[row], 60), "beyond its interval", number(distance[row], 2)]
        rows.append([*start, short(outputs[j], 60), *values])
    if not rows:
        return section("Samples to look at", "None is outside, or beyond its interval.")
    headers = ["sample", "finding", "distance", "constituent", "reference", "predicted"]
    return section(
        "Samples to look at",
        "A distance above 1 is outside. Some reference values lie beyond their intervals by chance."
        + f" These are the first {_MOST_LISTED} of {len(rows)}." * (len(rows) > _MOST_LISTED),
        table(headers, rows[:_MOST_LISTED], words=["sample", "finding", "constituent"]),
    )
