"""The commands that apply a saved model to a file, or write it in another form."""

from __future__ import annotations

import re
import warnings
from collections import UserString
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools
from mlpselect._cli.goals import read_goal_flags
from mlpselect._cli.messages import say, say_notes, say_warnings
from mlpselect._cli.output import (
    check_table_writable,
    check_writable,
    command_line,
    csv_text,
    plain_records,
    show,
    write_each,
    write_frame,
)
from mlpselect._cli.reading import (
    complete_rows,
    input_columns,
    lines_of,
    names_of,
    places_of,
    read_file,
    read_other_file,
    usable_rows,
)
from mlpselect._errors import InputError, SelectionWarning, require
from mlpselect._files.cells import is_live, is_number, unmarked
from mlpselect._files.formats import as_written
from mlpselect._files.reading import FileTable
from mlpselect._files.tables import Wanted, as_frame, picking, read_files
from mlpselect._findings import Finding, Notice, as_notices, listing
from mlpselect._fitted.figures import failed_tests, tests_in_words
from mlpselect._fitted.model import Model, categorical_inputs, load, notices_of, transferred
from mlpselect._fitted.prediction import for_each_sample, sample_labels, unused_name
from mlpselect._report.figures import figures_text
from mlpselect._table.labels import (
    with_sample_names,
)
from mlpselect._table.schema import find_columns, has_column, parse_columns
from mlpselect._text import aligned, number, paragraph, significant

_REASONS = {
    "t2": "is far from the centre of the training rows",
    "q": "has a pattern that the training rows never show",
    "neighbour": "has no training row near it",
    "relation": "breaks a relation among the inputs",
    "constant": "changes an input that was constant",
    "leverage": "is where the training rows do not pin the network down",
}


def predict(
    model: str, file: str, output: str | None, level: float, drop_missing: bool, **layout: Any
) -> None:
    checks.probability("--level", level)
    check_table_writable(output, model, file, layout["join"])
    groups, is_batch = layout.pop("groups"), Path(model).expanduser().is_dir()
    if is_batch and groups is not None:
        raise InputError("--groups takes one model, and not the folder of a batch.")
    read_and_predict = _by_a_batch if is_batch else partial(_by_a_model, groups=groups)
    read, inputs, outputs, complete, predicted, notes, notices = read_and_predict(
        model, file, level, drop_missing, layout
    )
    # The other columns are copied as written, unless the output can hold numbers as numbers.
    typed = Path(output or "").suffix.lower() in (".xlsx", ".json")
    copied = {
        name: values
        if typed and values.dtype.kind == "f"
        else _text(as_written(read.written[name]), values, typed)
        for name, values in read.columns.items()
        if name not in inputs
    }
    carried = _carried(copied, predicted, outputs, len(complete))
    if groups is not None:
        frame = _by_sample(read, groups, inputs, complete, carried, predicted, notes)
    else:
        if drop_missing:
            carried.insert(0, unused_name("row", {*carried, *predicted}), carried.index + 1)
        frame = pd.concat([carried[complete].set_axis(predicted.index), predicted], axis=1)
    say_notes(notes)
    if output is None:
        click.echo(csv_text(frame), nl=False)
    else:
        write_frame(frame, output)
    say_warnings(notices)


def _by_sample(
    read: FileTable,
    groups: str,
    inputs: Collection[str],
    complete: Bools,
    carried: pd.DataFrame,
    predicted: pd.DataFrame,
    notes: list[str],
) -> pd.DataFrame:
    """A row for each sample, with the copied columns in which its scans agree."""
    table = as_frame(read)
    if not (column := groups or with_sample_names(table, inputs).index.names[-1]):
        raise InputError("no column names the samples. Give --groups COLUMN.")
    labels = sample_labels(table[complete], column)
    means, key = for_each_sample(predicted, labels), str(labels.name)
    others = carried[complete].drop(columns=key, errors="ignore").set_axis(labels.index)
    varies = others.astype(str).groupby(labels).nunique(dropna=False).max() > 1
    notes.append(f"Averaged {len(labels)} scans into {len(means)} samples, by {key!r}.")
    if differing := list(others.columns[varies]):
        notes.append(f"Not copied, since a sample's scans differ there: {listing(differing)}.")
    kept = others.drop(columns=differing)[~labels.duplicated()].set_axis(means.index)
    kept = kept.rename(columns=lambda name: f"{name}_given" if name in means else name)
    kept.insert(0, unused_name(key, {*kept, *means}), means.index)
    return pd.concat([kept, means], axis=1).reset_index(drop=True)


class _Predicted(NamedTuple):
    read: FileTable
    inputs: Collection[str]
    outputs: Sequence[str]
    complete: Bools  # the rows that were not dropped
    predicted: pd.DataFrame
    notes: list[str]
    notices: Sequence[Notice]


def _by_a_model(
    path: str,
    file: str,
    level: float,
    drop_missing: bool,
    layout: Mapping[str, Any],
    groups: str | None,
) -> _Predicted:
    fitted = load(path)
    as_text = [*categorical_inputs(fitted), *([groups] if groups else [])]
    read = read_files(file, layout, Wanted(picking(as_text)))
    table, notes = as_frame(read, layout["missing"]), list(read.notes)
    inputs = input_columns(fitted, table, file, notes)
    table = with_sample_names(table, [*inputs, *fitted.output_names])
    complete = usable_rows(fitted, table[inputs], repr(file), drop_missing, notes)
    X = table.loc[complete, inputs].set_axis(fitted.input_names, axis=1)
    predicted = fitted.predict_frame(X, level)
    notices = [*notices_of(fitted, X), *as_notices(_outside(fitted, X, predicted))]
    return _Predicted(read, inputs, fitted.output_names, complete, predicted, notes, notices)


def _by_a_batch(
    folder: str, file: str, level: float, drop_missing: bool, layout: Mapping[str, Any]
) -> _Predicted:
    from mlpselect._batch.predict import Fleet, Route, predict_routes

    fleet = Fleet.of(folder)
    keys = fleet.by or ["table"]
    read = read_files(file, layout, Wanted(picking(keys)))
    routes, found = fleet.routes(as_frame(read), repr(file))
    if codes := {name for route in routes for name in categorical_inputs(route.model)}:
        read = read_files(file, layout, Wanted(picking([*keys, *codes])))
    table, notes = as_frame(read, layout["missing"]), list(read.notes)
    complete, gaps = np.ones(len(table), dtype=bool), table.isna()
    columns_for: dict[tuple[str, ...], list[str]] = {}
    for _, rows, model in routes:
        if (names := model.input_names) not in columns_for:
            columns_for[names] = input_columns(
                model, table.drop(columns=keys, errors="ignore"), file, notes
            )
        if drop_missing:
            complete[rows] &= ~gaps.iloc[rows][columns_for[names]].any(axis=1).to_numpy()
    if not complete.all():
        notes.append(f"Left out rows that lack an input: {places_of(table[~complete])}.")
    routes = [Route(name, rows[complete[rows]], model) for name, rows, model in routes]
    notices = list(as_notices(found))
    with told_by(lambda lines: notices.extend(map(Notice, dict.fromkeys(lines)))):
        predicted = predict_routes(routes, table, fleet.by, level)
    if (outside := predicted.iloc[:, -1].to_numpy(bool, na_value=False)).any():
        places = places_of(table[outside])
        notices.append(
            Finding(
                "mostly_outside.batch", count=outside.sum(), of=len(table), places=places
            ).notice()
        )
    inputs = {name for names in columns_for.values() for name in names}
    outputs = list(predicted.columns[:-2:3])
    return _Predicted(read, inputs, outputs, complete, predicted[complete], notes, notices)


def _text(cells: Iterable[object], values: Iterable[object], typed: bool) -> list[object]:
    """The cells, as text that reads back as these values."""

    def copy(text: str, is_gap: bool) -> object:
        needs_mark = is_live(text) and not is_number(text)
        if is_gap and (typed or needs_mark):
            return ""
        # csv_text would put an apostrophe before the str "-1.5" or "NA".
        return unmarked(text) if typed else text if needs_mark else UserString(text)

    return [copy(str(c).strip(), v != v) for c, v in zip(cells, values, strict=True)]


def _carried(
    text: Mapping[str, Any], predicted: pd.DataFrame, outputs: Sequence[str], n_rows: int
) -> pd.DataFrame:
    """The copied columns, of which one that clashes with a prediction's name is renamed."""
    ours = {str(name).casefold() for name in predicted}
    observed = {name.casefold() for name in outputs}
    columns: dict[str, Any] = {}
    for name, cells in text.items():
        if name.casefold() in ours:
            name += "_observed" if name.casefold() in observed else "_given"
            name = unused_name(name, {*text, *columns, *map(str, predicted)})
        columns[name] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows))


def _outside(model: Model, X: pd.DataFrame, predicted: pd.DataFrame) -> Iterator[Finding]:
    """A finding that lists the rows outside the training data, and explains the furthest."""
    distance, outside = (predicted.iloc[:, j].to_numpy() for j in (-2, -1))
    if count := int(outside.sum()):
        worst = X.iloc[[int(distance.argmax())]]
        ratios, furthest = model.distance_parts(worst).ratios, places_of(worst)
        yield Finding(
            "mostly_outside.predicted",
            count=count,
            of=len(X),
            verb="lies" if count == 1 else "lie",
            places=places_of(X[outside]),
            furthest=furthest[0].upper() + furthest[1:],
            reason=_REASONS[max(ratios, key=lambda name: ratios[name][0])],
        )


def score(model: str, file: str, form: str, level: float, report: str | None, **flags: Any) -> None:
    checks.probability("--level", level)
    check_writable("--report", report, model, file, flags["join"])
    if report:
        require("matplotlib", "plot")
    fitted = load(model)
    table = read_file(file, flags, categorical_inputs(fitted))
    notes = list(table.attrs["notes"])
    targets = _target_columns(fitted, list(table.columns), flags["targets"], file)
    inputs = input_columns(fitted, table.drop(columns=targets), file, notes)
    table = with_sample_names(table, inputs + targets)[inputs + targets]
    complete = usable_rows(fitted, table, repr(file), flags["drop_missing"], notes)
    X = table.loc[complete, inputs].set_axis(fitted.input_names, axis=1)
    Y = table.loc[complete, targets].set_axis(fitted.output_names, axis=1)
    figures = fitted.score(X, Y, level)
    found = list(failed_tests(figures))
    if (outside := fitted.outside(X)).any():
        count, places = outside.sum(), places_of(X[outside])
        found.append(Finding("mostly_outside.scored", count=count, of=len(X), places=places))
    say_notes(notes)
    values = {"figures": plain_records(figures), "level": level, "warnings": as_notices(found)}
    text = f"{figures_text(figures, level)}\n{paragraph(tests_in_words(figures))}"
    show(form, values, figures, text)
    say_warnings(as_notices(found))
    if report:
        from mlpselect._report.page import write_validation
        from mlpselect._result.samples import Validation

        names = [
            f"{X.attrs.get('place', 'line')} {at}" + f" ({name})" * bool(name)
            for at, name in zip(lines_of(X), names_of(X), strict=True)
        ]
        samples = Validation.of(fitted, X, Y, level, names)
        write_validation(report, fitted, figures, samples, notes, command_line())
        say(f"Wrote {report}")


def _target_columns(model: Model, names: list[str], given: str | None, path: str) -> list[str]:
    outputs = model.output_names
    if given is not None:
        found = [names[j] for j in parse_columns(given, names)]
    else:
        try:
            found = [names[j] for j in find_columns(outputs, names)]
        except InputError as error:
            raise InputError(
                f"{path!r} lacks an output of the model: {error} Name the observed values with "
                "--targets, or use `mlpselect predict` if there are none."
            ) from None
    if len(found) != len(outputs):
        raise InputError(f"--targets must name one column for each of {listing(outputs)}.")
    # The same names in another order can only mean themselves.
    return list(outputs) if set(found) == set(outputs) else found


def transfer(model: str, file: str, save: str, form: str, **flags: Any) -> None:
    other = flags["original"]
    check_writable("--save", save, model, file, other, flags["join"])
    fitted = load(model)
    new = read_file(file, flags, categorical_inputs(fitted))
    notes, targets, names = list(new.attrs["notes"]), [], list(new.columns)
    if flags["targets"] or any(has_column(name, names) for name in fitted.output_names):
        targets = _target_columns(fitted, names, flags["targets"], file)
    X_new, X_original = new.drop(columns=targets), None
    with suppress(InputError):  # other wavelengths are the transfer's to match or refuse
        X_new = _inputs_in(X_new, fitted, file, notes)
    Y = new[targets].set_axis(fitted.output_names, axis=1) if targets else None
    if other is not None:
        original = read_other_file(other, flags, categorical_inputs(fitted), notes)
        spectra = original.drop(columns=[*targets, *fitted.output_names], errors="ignore")
        X_original = _inputs_in(spectra, fitted, other, notes)
        ours, theirs = (names_of(with_sample_names(t, fitted.input_names)) for t in (new, original))
        if is_named := any(set(ours) & set(theirs)):
            X_new, X_original = X_new.set_axis([*ours]), X_original.set_axis([*theirs])
        notes.append(f"Paired the samples by {'name' if is_named else 'the order of the rows'}.")
    try:
        moved, notices = transferred(fitted, X_new, Y, X_original)
    except InputError as error:
        files = {"X_new": repr(file), "X_original": repr(other), "Y": "the reference values"}
        words = re.sub(r"\b(X_new|X_original|Y)\b", lambda name: files[name[0]], str(error))
        raise InputError(words) from None
    figures = moved.transfer_figures
    assert figures is not None
    notes += [str(each) for each in notices if each.code == "resampled"]
    serious = [each for each in notices if each.code != "resampled"]
    say_notes(notes)
    moved.save(save)
    values = {"figures": plain_records(figures), "notes": notes, "warnings": serious}
    show(form, values, figures, _transfer_text(figures, bool(targets)))
    say_warnings(serious)
    say(f"Wrote {save}")


def _transfer_text(figures: pd.DataFrame, has_references: bool) -> str:
    rows = [
        [name, str(count), *map(significant, (before, after, bias)), number(slope)]
        for name, count, before, after, bias, slope in figures.itertuples(index=False)
    ]
    headers = ["output", "samples", "RMSE before", "RMSE after", "bias removed", "slope"]
    against = "reference values" if has_references else "original instrument's predictions"
    return f"{aligned(headers, rows, left=['output'])}\n\n" + paragraph(
        f"Errors are against the {against}. After the transfer, each sample is predicted with "
        "itself left out. Check the model on further samples with score."
    )


def _inputs_in(table: pd.DataFrame, model: Model, path: str, notes: list[str]) -> pd.DataFrame:
    """The model's inputs, under its own names."""
    return table[input_columns(model, table, path, notes)].set_axis(model.input_names, axis=1)


def export(
    model: str, output: str, compact: bool, rows: str | None, save: str | None, **flags: Any
) -> None:
    from mlpselect._export import read_request

    size = {name: flags[name] for name in ("loss", "max_weights") if flags[name] is not None}
    for name, value in {**size, "rows": rows, "save": save}.items():
        if value is not None and not compact:
            raise InputError(f"--{name.replace('_', '-')} is for a compact model. Add --compact.")
    check_writable("--output", output, model, rows, flags["join"])
    check_writable("--save", save, model, output, rows, flags["join"])
    request = {name: flags[name] for name in ("to", "prefix", "intervals", "level")}
    read_request(output, *request.values())
    fitted, X, goals = load(model), None, read_goal_flags(flags["goal"]) or None
    if rows is not None:
        table = read_file(rows, flags, categorical_inputs(fitted))
        notes = list(table.attrs["notes"])
        X = _inputs_in(table, fitted, rows, notes)
        X = X[complete_rows(X, repr(rows), True, notes)]
        say_notes(notes)
    if compact:
        with told_by(say_warnings):
            fitted = fitted.compact(X, **size)
            say(f"Imitated with {fitted.n_parameters:,} weights: {fitted.network}.")
    write_each({save: fitted.save})
    with told_by(say_notes):
        fitted.export(output, **request, exact=flags["exact"], goals=goals)
    say(f"Wrote {output}")


@contextmanager
def told_by(tell: Callable[[Iterable[str]], None]) -> Iterator[None]:
    """Hands the warnings that are raised inside to `tell`, a line at a time."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SelectionWarning)
        yield
    tell(line for each in caught for line in str(each.message).splitlines())
