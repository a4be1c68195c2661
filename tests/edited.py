"""Model files whose headers were edited, and whose checksums were then put right."""

import json
from dataclasses import replace

import numpy as np

import mlpselect as ms
from mlpselect._storage.model_file import CONTAINER

_VALUES = [None, True, -1, 0, 1, 2, 10**400, 0.5, "", "inf", "snv", [], [0], [[]], {}]
_VALUES += [{"$float": "nan"}, {"same": 1}]


def header_of(data):
    return json.loads(data.split(b"\n", 3)[2])


def changed(data, place, value):
    """The file's bytes with `value` at `place`, a path of keys in the header."""
    first_line, _, text, numbers = data.split(b"\n", 3)
    parent = header = json.loads(text)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    container = replace(CONTAINER, version=int(first_line.split()[-1]))
    return container.seal(json.dumps(header).encode() + b"\n", numbers)


def places(value, above=()):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in list(keys)[: None if isinstance(value, dict) else 3]:
        yield (*above, key)
        yield from places(value[key], (*above, key))


def refusals_of_changes(data, X, path, count):
    """How many of `count` random changes `load` refuses. The others must still work."""
    rng, everywhere, refused = np.random.default_rng(0), list(places(header_of(data))), 0
    for _ in range(count):
        place, value = (each[rng.integers(len(each))] for each in (everywhere, _VALUES))
        path.write_bytes(changed(data, place, value))
        try:
            model = ms.load(path)
        except ms.InputError:
            refused += 1
            continue
        try:
            with np.errstate(all="ignore"):
                assert np.isfinite(model.predict_frame(X).iloc[:, :3]).all(axis=None), (
                    place,
                    value,
                )
        except ms.InputError:
            assert {"inputs", "outputs"} & {*place}, (place, value)  # X has the names from before
    return refused
