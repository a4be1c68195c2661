"""Turns objects into trees of records that a container can hold, and back.

A record is `{"record": NAME, FIELD: VALUE, ...}`. One that is met twice gains an `"id"`, and is
`{"same": ID}` from then on. Tuples are arrays of JSON, and lists and dicts are wrapped.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, get_type_hints

import numpy as np

from mlpselect._arrays import frozen
from mlpselect._errors import InputError
from mlpselect._storage.container import ARRAY_TYPES, require

Fields = dict[str, Any]
# By name, since a module may import the class of a field only for the type checker.
_STORED_CLASSES: dict[str, type] = {}


class NewerError(InputError):
    """A record names something that only a later version has."""

    def __init__(self, name: object) -> None:
        super().__init__(
            f"it holds {str(name)[:40]!r}, which needs a newer mlpselect. Upgrade mlpselect."
        )


class Layout:
    """A class's stored fields: the arguments of `make`, which by default is the class itself.

    Each is written from the attribute of its name, unless `write` gives them all.
    """

    def __init__(
        self,
        of: type,
        make: Callable[..., Any] | None = None,
        write: Callable[[Any], Fields] | None = None,
        *,
        is_read_only: bool = False,
    ) -> None:
        self.of, self._make, self._write = of, make or of, write
        self._is_read_only = is_read_only
        _STORED_CLASSES[of.__name__] = of

    @cached_property
    def arguments(self) -> dict[str, inspect.Parameter]:
        """By the name of their field, which has no leading underscore."""
        found = inspect.signature(self._make).parameters
        return {name.lstrip("_"): each for name, each in found.items()}

    @cached_property
    def types(self) -> dict[str, Any]:
        """What each field is declared to be."""
        hints = get_type_hints(self._make, None, _STORED_CLASSES) or get_type_hints(
            vars(self.of)["__init__"], None, _STORED_CLASSES
        )
        return {field: hints[each.name] for field, each in self.arguments.items()}

    def fields_of(self, value: object) -> Fields:
        if self._write:
            return self._write(value)
        return {field: getattr(value, each.name) for field, each in self.arguments.items()}

    def make(self, fields: Fields) -> Any:
        """The object. An unknown field is passed over, and an absent one takes its default."""
        fields = {field: value for field, value in fields.items() if field in self.arguments}
        if self._is_read_only:
            fields = {f: frozen(v) if isinstance(v, np.ndarray) else v for f, v in fields.items()}
        return self._make(**{self.arguments[field].name: v for field, v in fields.items()})


class Converter:
    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self.layouts = layouts
        self.names = {layout.of: name for name, layout in layouts.items()}

    def layout(self, name: str) -> Layout:
        if name not in self.layouts:
            raise NewerError(name)
        return self.layouts[name]

    def write(self, root: object, aside: list[Any] | None = None, apart: Any = ()) -> Any:
        """The tree of `root`. It refers to `aside` for objects that have no record, and for those
        below the root that are of the classes `apart`."""
        met: dict[
            int, tuple[object, Fields]
        ] = {}  # each object is kept, so that its id stays its own
        shared = 0

        def tree(value: Any) -> Any:
            nonlocal shared
            kind = type(value)
            if id(value) in met:
                if "id" not in (first := met[id(value)][1]):
                    first["id"] = shared = shared + 1
                return {"same": first["id"]}
            if kind in self.names and (value is root or not isinstance(value, apart)):
                fields = self.layouts[name := self.names[kind]].fields_of(value)
                record = {"record": name} | {field: tree(each) for field, each in fields.items()}
                met[id(value)] = value, record
                return record
            if kind is tuple:
                return [*map(tree, value)]
            if kind is list:
                return {"list": [*map(tree, value)]}
            if kind is dict:
                return {"dict": [[tree(key), tree(each)] for key, each in value.items()]}
            if _is_plain(value):
                return value
            if aside is None or (
                kind.__module__.startswith("mlpselect.") and kind not in self.names
            ):
                raise TypeError(f"{kind.__name__} has no record in mlpselect._storage.")
            aside.append(value)
            return {"aside": len(aside) - 1}

        return tree(root)

    def read(
        self,
        tree: Any,
        aside: Any = (),
        check: Callable[[str, Layout, Fields], None] | None = None,
    ) -> Any:
        """The object of a tree. `check` sees each record's place and fields before it is built."""
        shared: dict[Any, Any] = {}

        def value(node: Any, place: str) -> Any:
            if type(node) is list:
                return tuple(value(each, f"{place}[{i}]") for i, each in enumerate(node))
            if type(node) is not dict:
                return node
            if "record" in node:
                shared[node.get("id")] = built = record(node, place)
                return built
            if "same" in node:
                require(node["same"] and node["same"] in shared, place, "an earlier record")
                return shared[node["same"]]
            if "list" in node:
                return list(value(node["list"], place))
            if "dict" in node:
                return dict(value(node["dict"], place))
            require(node.get("aside") in range(len(aside)), place, "a record")
            return aside[node["aside"]]

        def record(node: Fields, place: str) -> Any:
            require(type(node["record"]) is str, f"{place}.record", "text")
            layout = self.layout(node["record"])
            for field, argument in layout.arguments.items():
                has_default = argument.default is not argument.empty
                require(field in node or has_default, place, f"a record with {field!r}")
            fields = {
                f: value(each, f"{place}.{f}") for f, each in node.items() if f in layout.arguments
            }
            if check:
                check(place, layout, fields)
            return layout.make(fields)

        return value(tree, "model")


def _is_plain(value: object) -> bool:
    """Whether a container holds it as it is."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in ARRAY_TYPES or isinstance(value, str)
    return value is None or type(value) in (bool, int, float, str, bytes)
