"""The stored bytes: a version line, a checksum line, a line of JSON, and raw numbers.

Nothing is compressed, so reading takes little more memory than the file's own size.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
import re
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError

# Of a model file, which may come from anywhere.
MAX_HEADER_BYTES = 4 * 2**20
MAX_NUMBERS = 2**30
_SECOND_LINE = re.compile(rb"sha256 ([0-9a-f]{64}) numbers (\d{1,30})\n")
# By NumPy's letter for each. A float64 holds every count and position exactly.
ARRAY_TYPES = {"f": "float", "i": "int", "u": "int", "b": "bool"}


class DamageError(InputError):
    """What is stored is not what this package writes."""


def require(holds: Any, place: str, expected: str) -> None:
    if not holds:
        raise DamageError(f"{place} should be {expected}")


@dataclass(frozen=True)
class Container:
    """It holds what JSON does, and arrays, bytes and numbers that are not finite."""

    content: str  # the word in its first line
    version: int  # that it writes, and the newest that it reads
    most_header_bytes: int = 2**62
    most_numbers: int = 2**62

    def pack(self, header: Any) -> bytes:
        blocks: list[Floats] = [np.empty(0)]
        count = 0

        def plain(value: Any) -> Any:
            nonlocal count
            if isinstance(value, dict):
                return {key: plain(each) for key, each in value.items()}
            if isinstance(value, list | tuple):
                return [plain(each) for each in value]
            if isinstance(value, np.ndarray):
                # The order in memory decides how products are rounded, so it is kept.
                order: Any = "F" if np.isfortran(value) else "C"
                place = {"at": count, "shape": value.shape, "order": order}
                blocks.append(value.ravel(order))
                count += value.size
                return place | {"type": ARRAY_TYPES[value.dtype.kind]}
            if isinstance(value, bytes):
                return {"$bytes": base64.b64encode(value).decode()}
            value = value.item() if isinstance(value, np.generic) else value
            is_unwritable = isinstance(value, float) and not math.isfinite(value)
            return {"$float": str(value)} if is_unwritable else value

        text = json.dumps(plain(header), separators=(",", ":")).encode() + b"\n"
        self._check_size(len(text), count)
        return self.seal(text, np.concatenate(blocks, dtype="<f8").data.cast("B"))

    def seal(self, text: bytes, numbers: bytes | memoryview) -> bytes:
        """The header's line and the numbers, under the two lines that vouch for them."""
        top = f"mlpselect {self.content} {self.version}\n"
        top += f"sha256 {_checksum(text, numbers)} numbers {len(numbers) // 8}\n"
        return b"".join([top.encode(), text, numbers])

    def unpack(self, file: BinaryIO) -> tuple[int, Any]:
        """The version, and the header with its arrays in place. Tuples have become lists."""
        version = self._read_version(file.readline(40))
        if not (promise := _SECOND_LINE.fullmatch(file.readline(128))):
            raise DamageError("its second line is not a checksum")
        text, count = file.readline(self.most_header_bytes + 1), int(promise[2])
        self._check_size(len(text), count)
        # In pieces, so that a count which the file cannot back allocates nothing.
        content = bytearray()
        while len(content) <= 8 * count and (piece := file.read(2**20)):
            content += piece
        if len(content) != 8 * count:
            raise DamageError(
                "it is cut short" if len(content) < 8 * count else "it has extra bytes"
            )
        if _checksum(text, content) != promise[1].decode():
            raise DamageError("its checksum does not match")
        numbers = Numbers(np.frombuffer(content, "<f8").astype(float, copy=False))
        try:
            return version, json.loads(text, object_hook=numbers.value_of)
        except DamageError:
            raise
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise DamageError("its third line is not JSON that describes values") from None

    def _read_version(self, line: bytes) -> int:
        match = re.fullmatch(rb"mlpselect %s (\d{1,9})(\r?)\n" % self.content.encode(), line)
        if not match:
            found = f"not an mlpselect {self.content}" if line else "empty"
            raise InputError(f"the file is {found}. Make one with Model.save (--save).")
        if int(match[1]) > self.version:
            raise InputError(
                f"the file has format version {int(match[1])}, which is newer than this mlpselect "
                f"reads (up to {self.version}). Upgrade mlpselect."
            )
        if match[2]:
            raise DamageError("its line ends were converted, as if it were text")
        if int(match[1]) < 1:
            raise DamageError("there is no format version 0")
        return int(match[1])

    def _check_size(self, header_bytes: int, numbers: int) -> None:
        if header_bytes > self.most_header_bytes or numbers > self.most_numbers:
            raise InputError(
                f"a {self.content} file is limited to {self.most_header_bytes // 2**20} MiB of "
                f"names and settings and {self.most_numbers:,} numbers, and this one is larger."
            )


def _checksum(text: bytes, numbers: bytes | bytearray | memoryview) -> str:
    digest = hashlib.sha256(text)
    digest.update(numbers)
    return digest.hexdigest()


class Numbers:
    """Hands out the arrays that a header refers to."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._unclaimed = len(values)  # arrays that overlap could make a small file a large model

    def value_of(self, entry: dict[str, Any]) -> Any:
        """The array, bytes or number that a JSON object stands for, or else the object itself."""
        if "$bytes" in entry:
            return base64.b64decode(entry["$bytes"])
        if "$float" in entry:
            return float(entry["$float"])
        return self._array(entry) if entry.keys() >= {"at", "shape", "order"} else entry

    def _array(self, entry: dict[str, Any]) -> Any:
        first, shape, kind = entry["at"], entry["shape"], entry.get("type", "float")
        count = len(self._values)
        are_sizes = type(shape) is list and len(shape) <= 32  # NumPy's most axes
        are_sizes = are_sizes and all(type(n) is int and 0 <= n < 2**40 for n in [first, *shape])
        require(are_sizes, "an array's place and shape", "whole numbers")
        place, size = f"the array at {first}", math.prod(shape)
        self._unclaimed -= size
        require(self._unclaimed >= 0 and first + size <= count, place, "within the file's numbers")
        require(entry["order"] in ("C", "F"), place, "in the order 'C' or 'F'")
        require(kind in ARRAY_TYPES.values(), place, "of the type 'float', 'int' or 'bool'")
        values = self._values[first : first + size].reshape(shape, order=entry["order"])
        if kind == "float":
            return values
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.intp if kind == "int" else bool)
        require(np.array_equal(whole, values), place, "of whole numbers")
        return whole
