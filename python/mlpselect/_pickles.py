"""How results pickle, and the names that pickles ask for."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

# The first release's pickles name these modules, or modules inside them. None may be used again.
_GONE = (
    "_assess", "_core.jobs", "_data", "_deferred", "_elimination", "_network", "_notices",
    "_options", "_predictive", "_results", "_search", "_units", "_verdict",
)  # fmt: skip


def recorded(stored: Class) -> Class:
    """Makes a class pickle and copy as the record that `_storage.result_records` names."""
    setattr(stored, "__reduce_ex__", _reduce)  # noqa: B010
    return stored


def _reduce(self: object, protocol: int) -> Any:
    if not type(self).__module__.startswith("mlpselect."):
        return object.__reduce_ex__(self, protocol)  # a user's subclass, which no record describes

    from mlpselect._storage.pickles import write

    return restore, write(self)


def restore(version: int, kind: str, fields: dict[str, Any]) -> Any:
    """The object that was pickled. Pickles name this function, so it must stay as it is called."""
    from mlpselect._storage.pickles import read

    return read(version, kind, fields)


def serve_old_modules() -> None:
    """Adds a finder after all others, so that only an import which would fail comes to it."""
    sys.meta_path.append(_Finder())


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(tuple(f"mlpselect.{each}." for each in _GONE)):
            return None
        from mlpselect._storage.migrations.first_release import stand_in_for_module

        return stand_in_for_module(name)
