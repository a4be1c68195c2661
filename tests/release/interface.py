"""The installed package's public interface as plain values, found through public names only."""

import dataclasses
import inspect
import json
import re
import warnings
from importlib.metadata import entry_points
from pathlib import Path

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner

import mlpselect as ms
from mlpselect.sklearn import MLPSelectRegressor

(_SCRIPT,) = entry_points(group="console_scripts", name="mlpselect")
_QUICK = "--targets y --starts 2 --threads 1"
_TABLE_COMMANDS = {
    "select": f"select t.csv {_QUICK} --hidden 0,1 --test-rows 1-6 --relevance --save t.model",
    "assess": f"assess t.csv {_QUICK} --hidden 0,1 --outer-folds 2 --no-confirm",
    "eliminate": f"eliminate t.csv {_QUICK} --hidden 1 --folds 3",
    "units": f"units t.csv {_QUICK} --max-units 2",
    "batch": f"batch t.csv {_QUICK} --hidden 0,1 --test-rows 1-6 --workers 1",
    "score": "score t.model t.csv",
}


def public_objects():
    found = {name: getattr(ms, name) for name in ms.__all__ if name != "datasets"}
    for module in ("plot", "datasets"):
        home = getattr(ms, module)
        found |= {f"{module}.{name}": getattr(home, name) for name in home.__all__}
    return found | {"sklearn.MLPSelectRegressor": MLPSelectRegressor}


def parameters(function):
    """[name, kind, the default's repr or None] for each parameter."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def member_names(kind):
    """Without those inherited from other libraries."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("mlpselect")]
    names = {name for base in ours for name in [*inspect.get_annotations(base), *vars(base)]}
    return sorted(name for name in names if not re.fullmatch(r"_.*|set_\w+_request", name))


def signatures():
    """Of functions, methods, and the classes that users construct."""
    found = {}
    for name, value in public_objects().items():
        if inspect.isfunction(value) or value in (ms.Network, ms.Options, MLPSelectRegressor):
            found[name] = parameters(value)
        for member in member_names(value) if inspect.isclass(value) else ():
            if inspect.isfunction(method := getattr(value, member, None)):
                found[f"{name}.{member}"] = parameters(method)
    return found


def classes():
    return {
        name: {
            "members": member_names(kind),
            "bases": [
                base.__name__
                for base in kind.__mro__[1:]
                if base.__module__ in ("builtins", "collections.abc")
            ],
        }
        for name, kind in public_objects().items()
        if inspect.isclass(kind)
    }


def option_defaults():
    """As declared, and as a result fills them in under each prior."""
    X, y = _table()[["a", "b"]], _table().y
    found = {"declared": dataclasses.asdict(ms.Options())}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        for prior in ("conjugate", "evidence"):
            found[prior] = dict(ms.select(X, y, [0], prior=prior, threads=1).options)
    return found


def commands():
    main = _SCRIPT.load()
    context = click.Context(main)
    each = {name: main.get_command(context, name) for name in main.list_commands(context)}
    return {name: _command(command) for name, command in {"": main, **each}.items()}


def _command(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    flags = {
        spelling: {
            "takes_a_value": not each.is_flag,
            "repeats": each.multiple,
            "choices": list(getattr(each.type, "choices", ())),
        }
        for each in command.params
        if isinstance(each, click.Option)
        for spelling in [*each.opts, *each.secondary_opts]
    }
    required = [each.opts[0] for each in command.params if each.required and each not in arguments]
    return {"arguments": str([each.nargs for each in arguments]), "flags": flags, "needs": required}


def output_keys():
    """The JSON keys and CSV columns of each command. It writes in the current folder."""
    _table().to_csv("t.csv", index=False)
    found = {}
    for name, line in _TABLE_COMMANDS.items():
        found[f"{name} json"] = sorted(_keys(json.loads(_run(f"{line} --format json"))))
        found[f"{name} csv"] = _run(f"{line} --format csv").splitlines()[0].split(",")
    return found | {"predict csv": _run("predict t.model t.csv").splitlines()[0].split(",")}


def _run(line):
    result = CliRunner().invoke(_SCRIPT.load(), line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def _keys(value, path=""):
    if isinstance(value, list):
        return {key for each in value for key in _keys(each, f"{path}[]")}
    if isinstance(value, dict):
        below = [{f"{path}.{key}", *_keys(each, f"{path}.{key}")} for key, each in value.items()]
        return set().union(*below)
    return set()


def _table():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 40))
    return pd.DataFrame({"a": a, "b": b, "y": np.tanh(3 * a) + 0.1 * rng.standard_normal(40)})


def source_text():
    paths = sorted(Path(ms.__file__).parent.rglob("*.py"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
