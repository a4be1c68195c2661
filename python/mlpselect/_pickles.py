"""The names that pickles ask for. The package imports this at once, so it imports little."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from typing import Any

# The first release's pickles name these modules, or modules inside them. None may be used again.
_GONE = (
    "_assess", "_core.jobs", "_data", "_deferred", "_elimination", "_network", "_notices",
    "_options", "_predictive", "_results", "_search", "_units", "_verdict",
)  # fmt: skip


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
