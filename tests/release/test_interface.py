"""Today's interface holds the first release's: a program written against that one still runs."""

import pytest

import mlpselect as ms
from mlpselect._findings.wording import CODES
from release import interface, tables
from release.answers import differences, read_frozen

RELEASE = read_frozen("interface.json.gz")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_calls(old, new):
    """The parameters by which a call that suited the old signature could go wrong."""
    today = {name: (i, kind, default) for i, (name, kind, default) in enumerate(new)}
    broken = []
    for i, (name, kind, default) in enumerate(old):
        place, new_kind, new_default = today.pop(name, (None, None, None))
        moved = kind in POSITIONAL and place != i
        kinds = (kind, "POSITIONAL_OR_KEYWORD")
        if moved or new_kind not in kinds or default not in (None, new_default):
            broken.append(name)
    added = [name for name, (_, kind, default) in today.items() if not (default or "VAR" in kind)]
    return broken + added


def missing(old, new):
    """What `old` has and `new` lacks, where lists count as sets."""
    if isinstance(old, dict):
        lost = {key: missing(old[key], new[key]) if key in new else "all" for key in old}
        return {key: each for key, each in lost.items() if each}
    if isinstance(old, list):
        return [each for each in old if each not in new]
    return [] if old == new else [old]


def test_every_name_is_still_there():
    assert missing(RELEASE["names"], interface.public_objects()) == []


def test_every_call_still_fits():
    today = interface.signatures()
    # `activation` is left open so that the option can fill it in. The next test has its value.
    today["Network"] = [
        [name, kind, "'tanh'" if name == "activation" else default]
        for name, kind, default in today["Network"]
    ]
    broken = {name: broken_calls(old, today[name]) for name, old in RELEASE["signatures"].items()}
    assert {name: each for name, each in broken.items() if each} == {}


def test_a_plain_network_still_reads_as_tanh():
    assert ms.Network(2).activation == "tanh"


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (lambda a, b=1, *, c=2, d=3: 0, []),
        (lambda a, d=3, b=1, *, c=2: 0, ["b"]),
        (lambda a, b=2, *, c=2: 0, ["b"]),
        (lambda a, b=1, *, d: 0, ["c", "d"]),
    ],
)
def test_a_changed_signature_is_noticed(new, broken):
    old = interface.parameters(lambda a, b=1, *, c=2: 0)
    assert broken_calls(old, interface.parameters(new)) == broken


def test_every_class_keeps_its_members_and_bases():
    assert missing(RELEASE["classes"], interface.classes()) == {}


def test_every_option_keeps_its_default():
    assert list(differences(interface.option_defaults(), RELEASE["options"], 0)) == []


def test_every_command_keeps_its_flags_and_needs_no_more():
    today = interface.commands()
    for name, old in RELEASE["commands"].items():
        assert missing(old["flags"], today[name]["flags"]) == {}, name
        assert today[name]["arguments"] == old["arguments"], name
        assert missing(today[name]["needs"], old["needs"]) == [], name


def test_every_json_key_and_csv_column_is_still_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert missing(RELEASE["output_keys"], interface.output_keys()) == {}


def test_every_code_is_still_in_the_source():
    text = interface.source_text()
    assert [
        code for code in RELEASE["codes"] if code not in CODES and f'"{code}"' not in text
    ] == []


def test_the_codes_that_the_source_does_not_spell_out_are_still_given(quiet):
    X, y = tables.curve(40, 0)
    X[3, 0] = y[7] = y[9] = -9999
    selection = ms.select(X, y, [0], threads=1)
    assert {"extreme_input", "extreme_output"} <= {each.code for each in selection.warnings}
