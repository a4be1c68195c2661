"""The commands that fit models to one table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
import pandas as pd

import mlpselect
from mlpselect._cli.campaign import read_runs_task
from mlpselect._cli.flags import number_or_word
from mlpselect._cli.messages import say_warnings
from mlpselect._cli.output import (
    check_writable,
    command_line,
    csv_text,
    json_text,
    plain_records,
    show,
    write_each,
)
from mlpselect._cli.task import cluster, read_task
from mlpselect._errors import InputError, require
from mlpselect._models.words import read_range
from mlpselect._report.figures import figures_text
from mlpselect._report.summary import answer_text, main_notices, selection_text
from mlpselect._result.selection import has_many_outputs
from mlpselect._result.spectra import is_calibration
from mlpselect._settings import DECLARED, NETWORK
from mlpselect._text import aligned, paragraph, significant

_MOST_DETAILS = 30
_DETAIL_TITLES = {
    "figures": "Figures of the model",
    "against_pls": "RMSECV against tuned PLS, with PLS's pretreatment and factors",
    "relevance": "Relevance of the inputs, in deviations of the outputs",
    "suspect_rows": "Suspect rows, counted from 1",
}
_TRAINING_ROWS = 172  # of the Tecator data


def select(file: str, **flags: Any) -> None:
    _fit([file], **flags)


def _fit(
    files: Sequence[str], save: str | None, report: str | None, details: bool = False, **flags: Any
) -> None:
    check_writable("--save", save, *files, flags["test"], flags["join"], report)
    check_writable("--report", report, *files, flags["test"], flags["join"])
    if report:
        require("matplotlib", "plot")
    task = read_runs_task(files, flags) if flags.get("train") else read_task(files[0], flags)
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"test": task.test, "executor": executor}
        if task.train:
            selection = mlpselect.train(task.X, task.Y, blocks=task.blocks, **keywords)
        else:
            selection = mlpselect.select(task.X, task.Y, task.candidates, **keywords)

    def write(path: str) -> None:
        from mlpselect._report.page import write_report

        write_report(selection, path, command_line(), task.notes)

    try:
        _print_selection(selection, flags["form"], relevance=flags["relevance"], details=details)
        if task.train and flags["form"] == "table":
            click.echo("\n" + _next_steps(save, report, details))
    finally:
        write_each({save: selection.model.save, report: write})


def train(**flags: Any) -> None:
    _fit(**flags, train=True)


def assess(file: str, form: str, outer_folds: str, level: float, **flags: Any) -> None:
    from mlpselect._report.assessment import assessment_text

    task = read_task(file, flags)
    outer = number_or_word(outer_folds)
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"outer_folds": outer, "level": level, "executor": executor}
        keywords |= {"train": task.train}
        assessment = mlpselect.assess(task.X, task.Y, task.candidates, **keywords)
    text = assessment_text(assessment, with_warnings=False)
    show(form, assessment.to_dict(), assessment.to_frame(), text)
    say_warnings(assessment.warnings)


def eliminate(file: str, form: str, save: str | None, **flags: Any) -> None:
    check_writable("--save", save, file, flags["test"])
    task = read_task(file, flags)
    if task.candidates is None or len(task.candidates) != 1:
        raise InputError(
            "eliminate works on one network: give one size and one value of each flag. "
            "`mlpselect select` compares several."
        )
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"test": task.test, "executor": executor}
        selection = mlpselect.eliminate_inputs(task.X, task.Y, task.candidates[0], **keywords)
    try:
        _print_selection(selection, form)
    finally:
        write_each({save: selection.model.save})


def units(file: str, form: str, noise_variance: str | None, **flags: Any) -> None:
    from mlpselect._unit_count.estimate import estimate_text, estimate_units

    _refuse_comparisons(flags)
    own = {name: flags[name] for name in ("max_units", "penalty", "bound", "eta")}
    variance = None if noise_variance is None else _read_variances(noise_variance)
    task = read_task(file, flags)
    estimate = estimate_units(task.X, task.Y, noise_variance=variance, **own, **task.options)
    frame = estimate.to_frame().reset_index()
    frame["chosen"] = frame["units"] == estimate.units
    show(form, estimate.to_dict(), frame, estimate_text(estimate))
    say_warnings(estimate.warnings)


def demo(form: str, **flags: Any) -> None:
    meat = mlpselect.datasets.tecator()
    X, Y = meat.filter(regex=r"^a\d+$"), meat[["fat", "protein"]]
    own, test = slice(_TRAINING_ROWS), slice(_TRAINING_ROWS, None)
    flags["test"] = X[test], Y[test]
    if form == "table":
        click.echo("Near-infrared spectra of meat, from a Tecator Infratec Food and Feed Analyzer")
        click.echo("\n== train: what predicts best? ==\n")
        _print_selection(mlpselect.train(X[own], Y[own], **flags), form)
        click.echo("\n== select: how many hidden units, on 13 principal components? ==\n")
    _print_selection(mlpselect.select(X[own], Y[own], range(8), components=13, **flags), form)


def _refuse_comparisons(flags: dict[str, Any]) -> None:
    for name, values in flags.items():
        if name in DECLARED and DECLARED[name].metadata["kind"] == NETWORK:
            lists = name not in ("inputs", "preprocess") and any(
                "," in each or read_range(each)[1:] for each in values
            )
            if lists or len(values) > 1:
                raise InputError(f"units takes one value of --{name}. To compare, use select.")


def _read_variances(text: str) -> float | list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--noise-variance takes numbers with commas between, such as 0.25,4, not {text!r}."
        ) from None
    return values if len(values) > 1 else values[0]


def _print_selection(
    selection: mlpselect.Selection, form: str, *, relevance: bool = False, details: bool = False
) -> None:
    leads_with_answer = form == "table" and selection.baseline is not None
    is_brief = leads_with_answer and not details
    if leads_with_answer:
        click.echo(answer_text(selection) + "\n" * bool(main_notices(selection)))
        say_warnings(main_notices(selection))
        if details:
            click.echo("\n" + selection.details())
    elif form == "table":
        click.echo(selection_text(selection, with_warnings=False))
    if form == "csv":
        click.echo(csv_text(selection.to_frame()), nl=False)
    else:
        frames = {}
        if form == "json" or not (leads_with_answer or has_many_outputs(selection)):
            frames["figures"] = selection.figures()
        if is_calibration(selection) and not is_brief:
            frames["against_pls"] = selection.against_pls()
            if form == "json":
                frames |= {"pls_curve": selection.pls_curve(), "bands": selection.bands()}
        if relevance:
            frames["relevance"] = selection.relevance()
        has_outliers = any(notice.code == "slips_discounted" for notice in selection.warnings)
        if (selection.model.network.noise == "student" or has_outliers) and not is_brief:
            suspects = selection.suspect_rows()
            frames["suspect_rows"] = suspects.assign(row=suspects["row"] + 1)
        if form == "json":
            plain = {name: plain_records(frame) for name, frame in frames.items()}
            click.echo(json_text(selection.to_dict() | plain), nl=False)
        else:
            for name, frame in frames.items():
                click.echo(f"\n{_DETAIL_TITLES[name]}\n{_detail_text(name, frame)}")
    if not leads_with_answer:
        say_warnings(selection.warnings)


def _next_steps(save: str | None, report: str | None, details: bool) -> str:
    steps = [
        "the commands predict, effects and optimize take the saved model"
        if save
        else "--save FILE keeps the model for the commands predict, effects and optimize",
        "open the report for the plots" if report else "--report FILE.html draws it",
        *["--details lists the candidates and figures"] * (not details),
    ]
    return paragraph("; ".join(steps) + ".", "Next: ")


def _detail_text(name: str, frame: pd.DataFrame) -> str:
    if name == "figures":
        return figures_text(frame)
    rows = [
        [significant(cell) if isinstance(cell, float) else str(cell) for cell in row]
        for row in frame.head(_MOST_DETAILS).itertuples(index=False)
    ]
    text = aligned(list(frame.columns), rows, left=("input", "output")) if rows else "none"
    if rest := len(frame) - len(rows):
        text += f"\nand {rest} more, which --format json lists"
    return text
