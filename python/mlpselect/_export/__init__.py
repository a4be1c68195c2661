"""Writes a model's prediction and outside distance in forms that run without Python."""

from __future__ import annotations

import os
from pathlib import Path

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._export.c_source import c_source
from mlpselect._export.plan import plan_of
from mlpselect._extras import require
from mlpselect._files.atomic import write_atomically
from mlpselect._model.trained import Trained


def export(
    trained: Trained, path: str | os.PathLike[str], to: str | None, prefix: str | None
) -> None:
    target = Path(path)
    if to is None and target.suffix.lower() not in (".c", ".onnx"):
        raise InputError(f"{target.name!r} ends in neither .c nor .onnx. Give to= (--to).")
    if checks.one_of("onnx", "c")("to", target.suffix[1:] if to is None else to) == "c":
        write_atomically(target, c_source(plan_of(trained), "model" if prefix is None else prefix))
        return
    if prefix is not None:
        raise InputError("prefix names the functions of a C file. Leave it out for ONNX.")
    require("onnx", "onnx")
    from mlpselect._export.onnx_model import onnx_bytes

    write_atomically(target, onnx_bytes(plan_of(trained)))
