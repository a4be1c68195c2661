"""docs/reference.md lists every public name, option and flag, with today's signatures."""

import inspect
import re
from pathlib import Path

import click
import pytest

import mlpselect as ms
from docs.options_table import renewed
from mlpselect._cli import main
from mlpselect._settings import DECLARED
from mlpselect._spec import Spec
from mlpselect.sklearn import MLPSelectRegressor

TEXT = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
PUBLIC = [getattr(ms, name) for name in ms.__all__]
CLASSES = [*filter(inspect.isclass, PUBLIC), MLPSelectRegressor]
CONTEXT = click.Context(main)
COMMANDS = [main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)]
# The words by which the table of commands refers to a table of flags.
FLAG_GROUPS = {"columns": "Columns", "test rows": "Test rows", "layout": "Layout"}


def entry(name):
    """The section with that heading, or else the row of a table."""
    section = re.search(rf"^### `{name}`\n(.*?)^#", TEXT, re.MULTILINE | re.DOTALL)
    found = section or re.search(rf"^\| `{name}` \|(.*)", TEXT, re.MULTILINE)
    assert found, f"{name} has no entry"
    return found[1]


def spelling(name, member):
    if not callable(member):
        return f"`{name}`"
    parameters = inspect.signature(member).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def flags_in(text):
    return set(re.findall(r"`(--[a-z-]+)", text))


def test_every_function_is_there_with_its_signature():
    functions = {each.__name__: each for each in filter(inspect.isfunction, PUBLIC)}
    functions |= {name: getattr(ms.plot, name) for name in ms.plot.__all__}
    functions |= {f"datasets.{name}": getattr(ms.datasets, name) for name in ms.datasets.__all__}
    calls = [spelling(*each) for each in [*functions.items(), ("Network", ms.Network)]]
    assert [call for call in calls if call not in TEXT] == []


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_every_member_of_a_class_is_there(kind):
    text, fields = entry(kind.__name__), inspect.get_annotations(kind)
    if issubclass(kind, Spec):
        # A candidate's fields are its arguments, which its signature shows.
        assert spelling(kind.__name__, kind) in text
        fields = {}
    members = {name: vars(kind).get(name) for name in [*fields, *vars(kind)]}
    # scikit-learn writes the set_..._request methods into every estimator.
    ours = [name for name in members if not re.fullmatch(r"_.*|set_\w+_request", name)]
    if issubclass(kind, Spec):
        ours = [name for name in ours if name not in inspect.signature(kind).parameters]
    spelt = [spelling(name, members[name]) for name in ours]
    assert [each for each in spelt if each not in text] == []


def test_the_table_of_options_is_up_to_date():
    assert renewed(TEXT) == TEXT, "run python tests/docs/options_table.py"


def test_an_outdated_option_is_noticed_and_renewed():
    outdated = TEXT.replace("| `1e-06` |", "| `1e-05` |")
    assert outdated != TEXT
    assert renewed(outdated) == TEXT


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_a_commands_row_has_exactly_its_flags(command):
    row = re.search(rf"^\| `{command.name}[ A-Z.]*` \|.*\| (.*) \|$", TEXT, re.MULTILINE)[1]
    listed = flags_in(row)
    for word, header in FLAG_GROUPS.items():
        if word in row:
            table = TEXT.partition(f"\n| {header} |")[2].partition("\n\n")[0]
            listed |= flags_in("".join(line.split("|")[1] for line in table.splitlines()[1:]))
    actual = {each.opts[0] for each in command.params if isinstance(each, click.Option)}
    if "options" in row:
        actual -= {"--" + name.replace("_", "-") for name in DECLARED} - listed
    assert listed == actual
