"""The command line names flags, and Python names arguments."""

import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._errors import ON_COMMAND_LINE, for_reader

USERS_TEXT = "Column 'noise= (--sheet)' and \"it's --header 2\" hold the model's text."


@pytest.mark.parametrize(
    ("written", "python", "command"),
    [
        ("Give groups=False (--groups none).", "Give groups=False.", "Give --groups none."),
        ("Use groups=['a)'] (--groups 'a)').", "Use groups=['a)'].", "Use --groups 'a)'."),
        ("Raise max_units (--max-units).", "Raise max_units.", "Raise --max-units."),
        ("Try model.compact() (--compact).", "Try model.compact().", "Try --compact."),
        ("As {'y': 'max'} (--goal y=max).", "As {'y': 'max'}.", "As --goal y=max."),
        ("As (1.0, 8.0) (--space A=1.0:8.0).", "As (1.0, 8.0).", "As --space A=1.0:8.0."),
        ("Leave it out (--exclude).", "Leave it out.", None),
        ("Set prior='evidence' or inputs=.", None, "Set --prior evidence or --inputs."),
        ("Use shuffle=False, limits={}.", None, "Use --no-shuffle, --limits none."),
        ("Give --header 2 or --header none.", "Give header=2 or header='none'.", None),
        ("Give --transpose, or --sheet a word.", "Give transpose=True, or sheet= a word.", None),
        (USERS_TEXT, None, None),
    ],
)
def test_each_reader_gets_its_own_spelling(written, python, command):
    assert for_reader(written) == (python or written)
    before = ON_COMMAND_LINE.set(True)
    try:
        assert for_reader(written) == for_reader(for_reader(written)) == (command or written)
    finally:
        ON_COMMAND_LINE.reset(before)


def test_one_error_names_a_flag_in_a_command_and_an_argument_in_python(tmp_path):
    rows = "".join(f"{i},{-999 if i == 3 else i % 7},{i % 5}\n" for i in range(30))
    (path := tmp_path / "t.csv").write_text("a,b,y\n" + rows)
    said = CliRunner().invoke(main, ["train", str(path), "--targets", "y"]).stderr
    assert "give --missing=-999." in said and "missing=[" not in said
    table = ms.read_table(path)
    with pytest.raises(ms.InputError, match=r"give missing=\[-999\]\.") as caught:
        ms.train(table[["a", "b"]], table["y"])
    assert "--" not in str(caught.value)
