"""Text, pages, plots and commands show nothing that a user could not get from a result."""

import ast
import subprocess
import sys
from pathlib import Path

import jinja2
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


@pytest.mark.parametrize(
    "path", sorted(PACKAGE.glob("_report/templates/*.jinja")), ids=lambda p: p.name
)
def test_a_template_reads_no_private_attribute(path):
    reads = jinja2.Environment().parse(path.read_text("utf-8")).find_all(jinja2.nodes.Getattr)
    assert [each.attr for each in reads if each.attr.startswith("_")] == []


def test_a_selection_loads_no_view_and_printing_it_loads_no_page():
    code = """
import sys
import mlpselect as ms

def loaded(*names):
    return [module for module in sys.modules if module.startswith(names)]

selection = ms.select([0, 1, 2, 3, 4, 5], [0.1, 0.9, 2.1, 2.9, 4.0, 5.2], [0])
assert not loaded("mlpselect._report", "mlpselect._export", "mlpselect._optimize")
sys.modules["pandas"] = None  # so that importing it fails
repr(selection)
assert not loaded("jinja2", "matplotlib")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
