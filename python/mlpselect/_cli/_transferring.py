"""From a model and one or two files to the model that `transfer` writes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlpselect._cli._rows import input_columns
from mlpselect._cli._scoring import sample_column, target_columns
from mlpselect._cli._task import read_file
from mlpselect._errors import InputError
from mlpselect._findings import Notice
from mlpselect._fitted.categories import categorical_inputs
from mlpselect._fitted.model import Model, transferred
from mlpselect._table.columns import has_column
from mlpselect._text import aligned, number, paragraph, significant


@dataclass(frozen=True)
class Transfer:
    model: Model
    figures: pd.DataFrame
    has_references: bool
    notes: list[str]
    warnings: list[Notice]


def transfer_file(model: Model, path: str, flags: Mapping[str, Any]) -> Transfer:
    new = read_file(path, flags, categorical_inputs(model))
    notes, targets = list(new.attrs["notes"]), []
    names = list(new.columns)
    if flags["targets"] or any(has_column(name, names) for name in model.output_names):
        targets = target_columns(model, names, flags["targets"], path)
    X_new, X_original = new.drop(columns=targets), None
    with suppress(InputError):  # other wavelengths are the transfer's to match or refuse
        X_new = new[input_columns(model, X_new, path, notes)].set_axis(model.input_names, axis=1)
    Y = new[targets].set_axis(model.output_names, axis=1) if targets else None
    if (other := flags["original"]) is not None:
        alone = {**flags, "join": None, "on": None, "join_layout": None}
        original = read_file(other, alone, categorical_inputs(model))
        notes += [f"{other}: {note}" for note in original.attrs["notes"]]
        spectra = original.drop(columns=[*targets, *model.output_names], errors="ignore")
        X_original = original[input_columns(model, spectra, other, notes)]
        X_original = X_original.set_axis(model.input_names, axis=1)
        ours, theirs = sample_column(new), sample_column(original)
        is_named = bool(ours and theirs and set(ours) & set(theirs))
        if ours and theirs and is_named:
            X_new, X_original = X_new.set_axis(ours), X_original.set_axis(theirs)
        notes.append(f"Paired the samples by {'name' if is_named else 'the order of the rows'}.")
    try:
        moved, notices = transferred(model, X_new, Y, X_original)
    except InputError as error:
        files = {"X_new": repr(path), "X_original": repr(other), "Y": "the reference values"}
        words = re.sub(r"\((Y|X_original); ", "(", str(error))
        raise InputError(
            re.sub(r"\b(X_new|X_original|Y)\b", lambda m: files[m[0]], words)
        ) from None
    figures = moved.transfer_figures
    assert figures is not None
    notes += [each for each in notices if each.code == "resampled"]
    return Transfer(moved, figures, Y is not None, notes, [n for n in notices if n not in notes])


def figures_text(result: Transfer) -> str:
    rows = [
        [name, str(count), *map(significant, (before, after, bias)), number(slope)]
        for name, count, before, after, bias, slope in result.figures.itertuples(index=False)
    ]
    headers = ["output", "samples", "RMSE before", "RMSE after", "bias removed", "slope"]
    against = "reference values" if result.has_references else "original instrument's predictions"
    return f"{aligned(headers, rows, left=['output'])}\n\n" + paragraph(
        f"Errors are against the {against}. After the transfer, each sample is predicted with "
        "itself left out. Check the model on further samples with score."
    )
