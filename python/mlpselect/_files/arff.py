"""Weka's ARFF. SciPy's reader takes no strings, sparse rows or accents."""

import re
from typing import Any

import pandas as pd

from mlpselect._errors import InputError
from mlpselect._files.delimited import read_lines
from mlpselect._files.formats import TOO_LARGE
from mlpselect._files.settings import Layout

# A quoted value, a comment, a brace, a bare value, or nothing before a comma or after the last.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}]+|(?:^|(?<=,))\s*(?=,|$)"""
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC, _TEXT = ("numeric", "real", "integer"), ("string", "date")

Kind = type[float] | type[str] | list[str]  # the last is a nominal attribute's levels


def read_arff(content: bytes, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    lines = read_lines(content, layout.encoding, notes)
    names: list[str] = []
    kinds: list[Kind] = []
    rows = []
    for number, line in enumerate(lines, 1):
        tokens = [token.strip() for token in _TOKEN.findall(line.strip()) if token[:1] != "%"]
        try:
            if not any(tokens) or (keyword := tokens[0].lower()) == "@relation":
                continue
            if keyword == "@attribute":
                names.append(_unquoted(tokens[1]))
                kinds.append(_kind(tokens[2:]))
            elif keyword != "@data":
                rows.append(_row(tokens, kinds))
        except (ValueError, IndexError) as error:
            raise InputError(f"line {number} is not valid ARFF: {str(error)[:200]}.") from None
        if len(lines) * len(names) > limit // 8:  # rows may be sparse
            raise InputError(TOO_LARGE)
    nominal = [name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, list)]
    return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(nominal, "category"))


def _kind(tokens: list[str]) -> Kind:
    if tokens[0] == "{":
        return list(map(_unquoted, tokens[1:-1]))
    if (word := tokens[0].lower()).startswith((*_NUMERIC, *_TEXT)):
        return str if word in _TEXT else float
    raise ValueError(f"a table has no attributes of the type {word!r}")


def _row(tokens: list[str], kinds: list[Kind]) -> list[Any]:
    if tokens[0] == "{" and tokens[-1] == "}":
        # A sparse row leaves out each zero, which of a nominal attribute is the first level.
        given = zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True)
        row: list[Any] = [kind[0] if isinstance(kind, list) else kind(0) for kind in kinds]
        for at, token in given:
            row[at] = _value(token, kinds[at])
        return row
    if len(tokens) != len(kinds):
        raise ValueError(f"it has {len(tokens)} values for {len(kinds)} attributes")
    return list(map(_value, tokens, kinds))


def _value(token: str, kind: Kind) -> float | str | None:
    if token in ("?", ""):
        return None
    text = _unquoted(token)
    if not isinstance(kind, list):
        return kind(text)
    if text not in kind:
        raise ValueError(f"{text!r} is not among its attribute's levels")
    return text


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if token[1:][-1:] != token[0]:
        raise ValueError("a quote is never closed")
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
