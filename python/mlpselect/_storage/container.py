"""The bytes of a model file: a version line, a checksum line, a line of JSON, and raw numbers.

Nothing is compressed, so reading takes no more memory than the file's own size.
"""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError

VERSION = 3
MAX_HEADER_BYTES = 4 * 2**20
MAX_NUMBERS = 2**30
_FIRST_LINE = re.compile(rb"mlpselect model (\d{1,9})(\r?)\n")
_SECOND_LINE = re.compile(rb"sha256 ([0-9a-f]{64}) numbers (\d{1,30})\n")
_NOT_FINITE = ("inf", "-inf", "nan")


def flatten(header: dict[str, Any]) -> tuple[dict[str, Any], Floats]:
    """Arrays of floats, anywhere in `header`, move to the numbers and leave a reference behind."""
    blocks: list[Floats] = [np.empty(0)]
    count = 0

    def plain(value: Any) -> Any:
        nonlocal count
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            # The order in memory decides how products are rounded, so it is kept.
            order: Any = "F" if np.isfortran(value) else "C"
            blocks.append(value.ravel(order))
            count += value.size
            return {"at": count - value.size, "shape": list(value.shape), "order": order}
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return plain(header), np.concatenate(blocks)


def unflatten(header: Any, numbers: Floats) -> Entry:
    return Entry(header, "", _Numbers(numbers))


def pack(header: dict[str, Any]) -> bytes:
    plain, numbers = flatten(header)
    text = json.dumps(plain, separators=(",", ":")).encode() + b"\n"
    _check_size(len(text), len(numbers))
    return seal(text, numbers.astype("<f8", copy=False).data.cast("B"))


def seal(text: bytes, numbers: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(text)
    digest.update(numbers)
    top = f"mlpselect model {VERSION}\nsha256 {digest.hexdigest()} numbers {len(numbers) // 8}\n"
    return b"".join([top.encode(), text, numbers])


def unpack(file: BinaryIO) -> tuple[int, Entry]:
    """The version and the header."""
    version = _read_version(file.readline(32))
    if not (promise := _SECOND_LINE.fullmatch(file.readline(128))):
        raise _damaged("its second line is not a checksum")
    text, count = file.readline(MAX_HEADER_BYTES + 1), int(promise[2])
    _check_size(len(text), count)
    # In pieces, so that a count which the file cannot back allocates nothing.
    content = bytearray()
    while len(content) <= 8 * count and (piece := file.read(2**20)):
        content += piece
    if len(content) != 8 * count:
        raise _damaged("it is cut short" if len(content) < 8 * count else "it has extra bytes")
    digest = hashlib.sha256(text)
    digest.update(content)
    if digest.hexdigest().encode() != promise[1]:
        raise _damaged("its checksum does not match")
    try:
        header = json.loads(text)
    except (ValueError, RecursionError):
        raise _damaged("its third line is not JSON") from None
    return version, unflatten(header, np.frombuffer(content, "<f8").astype(float, copy=False))


def _read_version(line: bytes) -> int:
    if not (match := _FIRST_LINE.fullmatch(line)):
        found = "not an mlpselect model" if line else "empty"
        raise InputError(f"the file is {found}. Make one with Model.save or select --save.")
    if int(match[1]) > VERSION:
        raise InputError(
            f"the file has format version {int(match[1])}, which is newer than this mlpselect "
            f"reads (up to {VERSION}). Upgrade mlpselect."
        )
    if match[2]:
        raise _damaged("its line ends were converted, as if it were text")
    if int(match[1]) < 1:
        raise _damaged("there is no format version 0")
    return int(match[1])


def _check_size(header_bytes: int, numbers: int) -> None:
    if header_bytes > MAX_HEADER_BYTES or numbers > MAX_NUMBERS:
        raise InputError(
            f"a model file is limited to {MAX_HEADER_BYTES // 2**20} MiB of names and settings "
            f"and {MAX_NUMBERS:,} numbers, and this model is larger."
        )


def _damaged(why: str) -> InputError:
    return InputError(f"the model file is damaged: {why}. Copy it again, or save the model anew.")


class _Numbers:
    def __init__(self, values: Floats) -> None:
        self.values = values
        self.unclaimed = len(values)  # arrays that overlap could make a small file a large model


class Entry:
    """A value of the header. Each way of reading it checks it, and a complaint names its place."""

    def __init__(self, value: Any, place: str, numbers: _Numbers) -> None:
        self.value, self._place, self._numbers = value, place, numbers

    def require(self, holds: Any, expected: str) -> None:
        if not holds:
            raise _damaged(f"{self._place or 'the header'} should be {expected}")

    def __getitem__(self, key: str) -> Entry:
        self.require(isinstance(self.value, dict) and key in self.value, f"an object with {key!r}")
        return Entry(self.value[key], f"{self._place}.{key}".lstrip("."), self._numbers)

    @property
    def is_null(self) -> bool:
        return self.value is None

    def known(self, names: Collection[str]) -> dict[str, Any]:
        """Those of an object's values that have one of these names."""
        self.require(isinstance(self.value, dict), "an object")
        return {name: self.value[name] for name in names if name in self.value}

    def items(self, least: int, most: int) -> Iterator[Entry]:
        fits = isinstance(self.value, list) and least <= len(self.value) <= most
        self.require(fits, f"a list of {least:,} to {most:,} entries")
        for i, value in enumerate(self.value):
            yield Entry(value, f"{self._place}[{i}]", self._numbers)

    def text(self, *choices: str) -> str:
        fits = isinstance(self.value, str) and (not choices or self.value in choices)
        self.require(fits, " or ".join(map(repr, choices)) or "text")
        return str(self.value)

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "true or false")
        return bool(self.value)

    def whole(self, least: int, most: int) -> int:
        fits = type(self.value) is int and least <= self.value <= most
        self.require(fits, f"a whole number from {least:,} to {most:,}")
        return int(self.value)

    def number(self, above: float | None = None, *, finite: bool = False) -> float:
        is_whole = type(self.value) is int and abs(self.value) < 2**64
        self.require(is_whole or type(self.value) is float or self.value in _NOT_FINITE, "a number")
        value = float(self.value)
        self.require(above is None or value > above, f"above {above}")
        self.require(not finite or math.isfinite(value), "finite")
        return value

    def positions(self, count: int, least: int = 0) -> Indices:
        """Distinct positions among `count` things."""
        found = self.value
        fits = isinstance(found, list) and all(type(j) is int and 0 <= j < count for j in found)
        fits = fits and least <= len(found) == len(set(found))
        self.require(fits, f"a list of distinct positions below {count:,}")
        return np.array(found, dtype=np.intp)

    def covariance(self, size: int) -> Floats:
        matrix = self.array(size, size)
        try:
            np.linalg.cholesky(matrix * (1 + 1e-13 * np.eye(size)))
        except np.linalg.LinAlgError:
            self.require(False, "positive definite")
        return matrix

    def array(self, *shape: int | range, positive: bool = False) -> Floats:
        """Finite numbers. A range in `shape` holds the sizes that are allowed."""
        numbers, given = self._numbers, self["shape"].items(len(shape), len(shape))
        allowed = (size if isinstance(size, range) else [size] for size in shape)
        sizes = [each.whole(span[0], span[-1]) for each, span in zip(given, allowed, strict=True)]
        size, first = math.prod(sizes), self["at"].whole(0, len(numbers.values))
        numbers.unclaimed -= size
        fits = numbers.unclaimed >= 0 and first + size <= len(numbers.values)
        self.require(fits, "within the file's numbers")
        values = numbers.values[first : first + size]
        self.require(np.isfinite(values).all(), "finite")
        self.require(not positive or (values > 0).all(), "positive")
        order: Any = self["order"].text("C", "F")
        return values.reshape(sizes, order=order)
