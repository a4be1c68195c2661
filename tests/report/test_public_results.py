"""Text, pages, plots and commands show nothing that a user could not get from a result."""

import ast
from pathlib import Path

import pytest

import mlpselect

PACKAGE = Path(mlpselect.__file__).parent
VIEWS = [
    PACKAGE / "plot.py",
    *(path for name in ("_report", "_cli", "_batch") for path in (PACKAGE / name).rglob("*.py")),
]


def private_reads(source):
    """The private attributes that it takes from anything but `self`."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name("self")):
                pass
            case ast.Attribute(attr=name) | ast.Call(
                ast.Name("getattr"), [_, ast.Constant(name), *_]
            ):
                names.append(name)
    return [name for name in names if name.startswith("_") and not name.endswith("__")]


@pytest.mark.parametrize("path", sorted(VIEWS), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_view_reads_no_private_attribute(path):
    assert private_reads(path.read_text(encoding="utf-8")) == []


def test_a_private_read_is_noticed():
    source = "self._own, self.result._table, getattr(result, '_test', None), result.__class__"
    assert private_reads(source) == ["_table", "_test"]
