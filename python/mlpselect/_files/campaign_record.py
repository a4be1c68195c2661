"""A campaign's definition, as JSON: on a sheet of its workbook, or in a file beside its table."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

from mlpselect._errors import InputError, require
from mlpselect._files.workbook import RECORD_SHEET, blaming_the_file

_FORMAT, _VERSION = "mlpselect campaign", 1
# Named after the flags of suggest. A list holds text.
FIELDS: dict[str, type] = {
    **dict.fromkeys(["goal", "space", "constraint", "limits"], list),
    **dict.fromkeys(["targets", "inputs", "categorical", "missing"], list),
    **dict.fromkeys(["candidates", "detection_limits"], str),
    "keep_relations": bool,
}


def record_text(definition: dict[str, Any], round_: int) -> str:
    record = {"format": _FORMAT, "version": _VERSION, "round": round_} | definition
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def path_beside(table: str) -> Path:
    path = Path(table).expanduser()
    return path.parent / f"{path.stem}.campaign.json"


def sheets_of(table: str) -> dict[str, str]:
    """A workbook's sheets by title, of which only the record's has its text. Empty for others."""
    path = Path(table).expanduser()
    if not (path.is_file() and path.suffix.lower() in (".xlsx", ".xlsm")):
        return {}
    if not zipfile.is_zipfile(path):
        return {}
    openpyxl = require("openpyxl", "excel")
    with blaming_the_file(f"workbook, {table!r}"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True)
        sheets = dict.fromkeys(book.sheetnames, "")
        if RECORD_SHEET in sheets:
            rows = book[RECORD_SHEET].iter_rows(max_col=1, values_only=True)
            sheets[RECORD_SHEET] = "\n".join(str(cell or "") for (cell,) in rows)
    return sheets


def read_record(table: str) -> dict[str, Any] | None:
    """The round and the `FIELDS` that are kept with this table, or None if it has no record."""
    text: str | bytes
    if RECORD_SHEET in (sheets := sheets_of(table)):
        text, place = sheets[RECORD_SHEET], f"the sheet {RECORD_SHEET!r} of {table!r}"
    elif (beside := path_beside(table)).is_file():
        text, place = beside.read_bytes(), repr(str(beside))
    else:
        return None

    def damaged(why: object) -> InputError:
        return InputError(
            f"the campaign's definition in {place} is damaged: {why}. Correct it, or delete it "
            "and give the campaign's flags again."
        )

    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(error) from None
    if not isinstance(record, dict) or record.pop("format", None) != _FORMAT:
        raise damaged(f"its format is not {_FORMAT!r}")
    if type(version := record.pop("version", None)) is not int or version < 1:
        raise damaged("it has no version")
    if version > _VERSION:
        raise InputError(
            f"the campaign's definition in {place} has version {version}, which is newer than "
            f"this release reads ({_VERSION}). Upgrade mlpselect."
        )
    # A field that is lacking or misspelt must not pass for a forgotten constraint.
    kinds = FIELDS | {"round": int}
    for name in kinds | record:
        value = record.get(name)
        items = value if isinstance(value, list) else []
        if type(value) is not kinds.get(name) or not all(isinstance(each, str) for each in items):
            raise damaged(f"{name!r} is missing, unknown or of the wrong type")
    return record
