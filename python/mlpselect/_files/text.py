"""A text file, held as blocks of lines that are given up one by one as pandas parses them."""

import csv
import io
import math
import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, BinaryIO

import charset_normalizer
import numpy as np
import pandas as pd

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files.grid import Row
from mlpselect._table.cells import Column

EXPORT_ADVICE = "If an instrument wrote it, export it as JCAMP-DX or as text."
_BLOCK = 2**18  # characters; NumPy's passes over a block then stay in the cache
# Older versions round the last digit wrongly unless asked not to; newer ones warn if asked.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}


class Text:
    """UTF-8 blocks of whole lines. Lines count from 1."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self.blocks = [block.encode(errors="replace") for block in blocks]
        self.ends = [np.flatnonzero(np.frombuffer(b, np.uint8) == ord("\n")) for b in self.blocks]
        *self.firsts, self.stop = accumulate(map(len, self.ends), initial=1)

    def __getitem__(self, line: int) -> str:
        at = bisect_right(self.firsts, line) - 1
        ends, index = self.ends[at], line - self.firsts[at]
        return self.blocks[at][ends[index - 1] + 1 if index else 0 : ends[index]].decode()

    def plain_widths(self, delimiter: str) -> Indices:
        """Each line's number of cells, or 0 where it takes a closer look to know what it is."""
        widths = []
        for block, ends in zip(self.blocks, self.ends, strict=True):
            text, starts = np.frombuffer(block, np.uint8), np.append(0, ends[:-1] + 1)
            is_mark = text == ord(delimiter)
            counts = np.add.reduceat(is_mark.view(np.uint8), starts, dtype=np.int32) + 1
            plain = np.logical_or.reduceat(text - np.uint8(ord("0")) < 10, starts)
            if b"#" in block:
                plain &= ~np.logical_or.reduceat(text == ord("#"), starts)
            if b'"' in block:
                marks, quotes = np.flatnonzero(is_mark), np.flatnonzero(text == ord('"'))
                lines = ends.searchsorted(quotes)
                plain &= np.bincount(lines, minlength=len(ends)) % 2 == 0
                opening, closing = quotes[plain[lines]].reshape(-1, 2).T
                lines = ends.searchsorted(opening)
                quoted = marks.searchsorted(closing) - marks.searchsorted(opening)
                np.subtract.at(counts, lines, quoted)
                # A quote inside a cell, as in 5", opens nothing.
                plain[lines[~np.isin(text[opening - 1], list(f'{delimiter}\n"'.encode()))]] = False
            widths.append(counts * plain)
        return np.concatenate(widths)


@dataclass(frozen=True)
class Delimited:
    text: Text
    delimiter: str
    width: int  # of the regular lines
    irregular: Collection[int]

    def columns(
        self, lines: Indices, rows: list[Row], gaps: Mapping[int, Collection[str]], mark: str
    ) -> list[Column]:
        odd = [row for row in rows if row.line in self.irregular]
        width = max(len(rows[0].cells), self.width * (len(odd) < len(lines)))
        kept = np.zeros(self.text.stop, dtype=bool)
        kept[lines] = True
        mended = {
            line: joined(cells + [""] * (width - len(cells)), self.delimiter).encode()
            for line, cells in odd
        }
        missing: dict[Any, list[str]] = {at: list(spellings) for at, spellings in gaps.items()}
        with warnings.catch_warnings():
            # A word far down a column of numbers gives a column of both, as in a workbook.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame: pd.DataFrame = pd.read_csv(
                _Stream(self._blocks(kept, mended)),
                sep=self.delimiter,
                decimal=mark,
                header=None,
                names=range(width),
                dtype={at: object for at in range(width) if at not in gaps},
                keep_default_na=False,
                na_values=missing,
                skipinitialspace=True,
                skip_blank_lines=False,
                **EXACT,
            )
        columns = [column.to_numpy() for _, column in frame.items()]
        for cells in columns:
            cells.flags.writeable = True  # pandas guards them for a frame that ends here
        return columns

    def _blocks(self, kept: Column, mended: Mapping[int, bytes]) -> Iterator[bytes]:
        untouched = kept.copy()
        untouched[list(mended)] = False
        for first, ends in zip(self.text.firsts, self.text.ends, strict=True):
            block = self.text.blocks.pop(0)
            if not untouched[first : first + len(ends)].all():
                lines = enumerate(block.split(b"\n")[:-1], first)
                block = b"".join(mended.get(at, line) + b"\n" for at, line in lines if kept[at])
            yield block


class _Stream(io.BytesIO):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)

    def read(self, size: int | None = -1, /) -> bytes:
        return next(self._blocks, b"")

    read1 = read


def joined(cells: list[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(cells)
    return line.getvalue()[:-1]


def decode(file: BinaryIO, encoding: str | None, notes: list[str]) -> Iterator[str]:
    """Yield the file in blocks of whole lines, each ended by a line feed."""
    encoding = encoding or _find_encoding(file, notes)
    file.seek(0)
    with io.TextIOWrapper(file, encoding, newline="\n") as reader:
        try:
            while block := reader.read(_BLOCK) + reader.readline():
                # Old programs end a file with Ctrl-Z, or pad it with NUL.
                block = unicodedata.normalize("NFC", block.replace("\ufeff", "").rstrip("\x1a\0"))
                if "\r" in block:
                    # Python's csv module, writing in Windows' text mode, ends lines with CR CR LF.
                    lines = (line.rstrip("\r") for line in block.split("\n"))
                    block = "\n".join(lines).replace("\r", "\n")
                yield block if block.endswith("\n") else block + "\n"
        except UnicodeError:
            raise InputError(f"the text is not {encoding}. Check --encoding.") from None


def _find_encoding(file: BinaryIO, notes: list[str]) -> str:
    telling = b"".join(part for part in iter(lambda: file.read(_BLOCK), b"") if not part.isascii())
    # Tables are not prose, and scoring them as such turns valid UTF-8 into "Â°C". With next to
    # nothing to score, the library returns the first of these encodings that fits every byte.
    match = charset_normalizer.from_bytes(
        telling,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
    ).best()
    if match is None:
        raise InputError(
            "this is not a text table in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
            "encoding, as in --encoding cp1250 or --encoding shift_jis. If it is packed, unpack "
            f"it. {EXPORT_ADVICE}"
        )
    if match.encoding == "cp1252":
        notes.append("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return match.encoding
