"""Turns the header of a model file of version 1 or 2 into today's, to be read and checked."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlpselect._storage.checks import check_fields
from mlpselect._storage.converter import Fields
from mlpselect._storage.model_records import MODELS

_NETWORK_ENGINES = (None, "conjugate", "evidence")


def from_versions_1_and_2(version: int, header: Fields) -> Fields:
    return {"model": _Migration(header, version).trained()}


def spec_name(engine: str | None) -> str:
    return f"{engine or 'network'}_spec"


def member(engine: str | None, old: Fields, inputs: Any) -> Fields:
    """The record of a member that `engine` wrote. `inputs()` gives its input map at each use."""
    own = _record(f"{'network' if engine in _NETWORK_ENGINES else engine}_member", old)
    own = {"inputs": inputs()} | {key: value for key, value in own.items() if key != "inputs"}
    own |= _numbers(old, "objective", "log_evidence", "effective_weights", "disagreement")
    if engine in _NETWORK_ENGINES:
        own["weight_covariance"] = _record("weight_covariance", old["weight_covariance"])
    elif engine in ("polynomial", "pls"):
        own["terms"] = _positions(old["terms"] or np.empty((0, 1)))
        own["spreads"] = [
            _record("coefficient_spread", each, outputs=_positions(each["outputs"]))
            for each in old["spreads"]
        ]
    elif engine == "compact":
        for name, count in ("centre", 1), ("spread", 2):
            own[name] = _record(
                "network_member",
                old[name],
                inputs=inputs(),
                covariance=np.eye(count * len(old["covariance"])),
                activation="tanh",
                precisions=0 * old[name]["theta"],
            )
    return own


class _Migration:
    """It makes records in the order in which they are read, so that references point back."""

    def __init__(self, header: Fields, version: int) -> None:
        self._header = header
        self._candidate = (
            header["candidate"] if version > 1 else {"engine": None, "arguments": header["network"]}
        )
        self._options = {name: v for name, v in header["options"].items() if v is not None}
        self._maps = dict(enumerate(map(_input_map, header["input_maps"])))
        self._outputs = _output_map(header["output_map"])
        self._members: list[Fields] = []
        self._ids = 0

    def _shared(self, record: Fields) -> Fields:
        """The record itself the first time, and then a reference to it."""
        if "id" in record:
            return {"same": record["id"]}
        record["id"] = self._ids = self._ids + 1
        return record

    def trained(self) -> Fields:
        old, engine, arguments = (
            self._header,
            self._candidate["engine"],
            self._candidate["arguments"],
        )
        if arguments.get("activation") == self._options.get("activation", "tanh") == "tanh":
            arguments = arguments | {"activation": None}  # as today's fitted networks leave it
        common = {
            "spec": _record(spec_name(engine), arguments),
            "options": _record("options", self._options),
            "outputs": _record("schema", old["outputs"]),
            "n_rows": old["n_rows"],
            "fingerprint": old["fingerprint"],
            **_numbers(old, "log_likelihood"),
        }
        prior = arguments.get("prior") or self._options.get("prior")
        predictor = self._mixture(old, engine or prior)
        predictor |= {"input_law": _input_law(old), "threads": self._options.get("threads")}
        leader, leverage = self._members[0], None
        if leader["record"] == "network_member":
            leverage = _record("leverage", old["domain"]["leverage"], member=self._shared(leader))
        domain = _domain(old["domain"], leverage)
        trained = _trained(common, old, predictor, self._shared(domain))
        for each in old.get("transfers", ()):
            domain = domain if each["domain"] is None else _domain(each["domain"], None)
            trained = _trained(common, each, _transferred(each, trained), self._shared(domain))
        return trained

    def _mixture(self, old: Fields, engine: str | None) -> Fields:
        outputs = self._shared(self._outputs)
        if "parts" in old:
            parts = [self._mixture(each, each["engine"]) for each in old["parts"]]
            recipe = _record("recipe", old["recipe"], **_numbers(old["recipe"], "freedom"))
            return _record("blend", {}, outputs=outputs, parts=parts, recipe=recipe)
        members = [self._member(each, engine) for each in old["members"]]
        numbers = _numbers(old["law"], "noise_freedom", "freedom", "inflation", "reach")
        return _record(
            "mixture",
            {},
            outputs=outputs,
            law=_record("law", old["law"], **numbers),
            members=members,
            shares=np.array([each["weight"] for each in old["members"]], float),
        )

    def _member(self, old: Fields, engine: str | None) -> Fields:
        self._members.append(member(engine, old, lambda: self._shared(self._maps[old["inputs"]])))
        return self._shared(self._members[-1])


def _record(name: str, old: Any, /, **changed: Any) -> Fields:
    return {**old, **changed, "record": name}


def _if_any(name: str, old: Fields | None) -> Fields | None:
    return None if old is None else _record(name, old)


def _numbers(old: Fields, *names: str) -> Fields:
    """Those of the named fields that are there. One that is not finite was written as text."""
    found = {name: old[name] for name in names if name in old}
    return {name: float(v) if v in ("inf", "-inf", "nan") else v for name, v in found.items()}


def _positions(old: Any) -> Any:
    """Lists of whole numbers as an array. Anything else keeps its type, and so is refused later."""
    return array if (array := np.array(old)).size else array.astype(np.intp)


def _trained(common: Fields, old: Fields, predictor: Fields, domain: Fields) -> Fields:
    """`old` is the header, or one of its transfers."""
    calibration = _record(
        "calibration",
        old["calibration"],
        coverage=_record("coverage", old["calibration"]["coverage"]),
        expected=_if_any("expected_error", old["calibration"].get("expected")),
    )
    return _record(
        "trained",
        common,
        inputs=_record("schema", old["inputs"]),
        used_inputs=old["used_inputs"],
        predictor=predictor,
        calibration=_record("deferred", {}, value=calibration),
        domain=domain,
    )


def _transferred(old: Fields, original: Fields) -> Fields:
    if mapping := _if_any("standardisation", old["standardisation"]):
        whole = mapping["sources"].astype(np.intp)
        mapping["sources"] = whole if np.array_equal(whole, mapping["sources"]) else None
    outputs = _output_map(old["output_map"])
    return _record("transferred", old, original=original, standardisation=mapping, outputs=outputs)


def _input_map(old: Fields) -> Fields:
    warp = _if_any("transform", old.get("warp"))
    return _record("input_map", old, columns=_positions(old["columns"]), warp=warp)


def _output_map(old: Fields) -> Fields:
    return _record(
        "output_map",
        old,
        transform=_record("transform", old["transform"]),
        free=_positions(old["free"]),
        limits=np.array(old["limits"], float) if "limits" in old else None,
    )


def _input_law(header: Fields) -> Fields | None:
    if (old := header.get("input_law")) is None:
        return None
    schema = MODELS.read(_record("schema", header["inputs"]), check=check_fields)
    columns = np.flatnonzero(np.isin(schema.owners, header["used_inputs"]))
    warp = _if_any("transform", old.get("warp"))
    categories = schema.categories[columns]
    return _record("input_law", old, columns=columns, categories=categories, warp=warp)


def _domain(old: Fields, leverage: Fields | None) -> Fields:
    domain = _record(
        "domain",
        old,
        columns=_positions(old["columns"]),
        constant_columns=_positions(old["constant_columns"]),
        terms=_positions(old["terms"] or np.empty((0, 7))),  # a term had seven factors
        extent=_if_any("extent", old.get("extent")),
        leverage=leverage,
    )
    return _record("deferred", {}, value=domain)
