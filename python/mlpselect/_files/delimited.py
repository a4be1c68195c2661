"""Splits CSV, TSV or aligned text into rows of cells and comments."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

import charset_normalizer

from mlpselect._errors import InputError
from mlpselect._files.cells import is_number, without_per_cent
from mlpselect._files.grid import Grid, Row
from mlpselect._table.values import is_missing

SPACES = " "
_EXPORT_ADVICE = "If an instrument wrote it, export it as JCAMP-DX or as text."
_DELIMITERS = "\t;,|"  # in order of preference
# The separator is chosen from about so many characters, or else so many long lines.
_SAMPLE_CHARACTERS, _FEWEST_LINES = 20_000, 15
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_WORD = re.compile(r'"((?:[^"]|"")*)"(?![^ \t\n])|([^ \t\n]+)')
_WIDE_GAP = re.compile(r"[ \t]{2,}|\t")
_BRACKETS = r"\((?:[^()]|\([^()]{0,99}\)){0,99}\)|\[[^\[\]]{0,99}\]|\{[^{}]{0,99}\}"
_NAME_AND_UNIT = re.compile(rf"(?:\s*(?:{_BRACKETS})|\S)+")
# COMSOL pads a name to 25 characters, and puts one space after a longer one. That ends with its
# unit or a parameter's value, or else where a capital starts the next.
_LONG_NAMES = [
    re.compile(rf"(?=\S)(?:.{{21,}}?{end}|.+)")
    for end in (r"(?:[)\]]|=\S*[^\s,])(?= [^@(\[])", r"[^\s,:@](?= [A-Z])")
]
_HEADER_MARK = re.compile(r"[%!;/*]+")


class _Fit(NamedTuple):
    """How well a separator explains the lines that have the table's width."""

    digits: int  # inside cells that are numbers; a wrong separator strands some in text
    rows: int
    width: int


def read_lines(content: bytes, encoding: str | None, notes: list[str]) -> list[str]:
    """The text's lines, each ended by a line feed but perhaps the last."""
    try:
        text = content.decode(encoding or _encoding_of(content, notes))
    except UnicodeError:
        raise InputError(f"the text is not {encoding}. Check --encoding.") from None
    # Old programs end a file with Ctrl-Z or NULs, and on Windows some end a line with CR CR LF.
    text = text.replace("\ufeff", "").rstrip("\x1a\0").replace("\r\r\n", "\n")
    return io.StringIO(unicodedata.normalize("NFC", text), newline=None).readlines()


def _encoding_of(content: bytes, notes: list[str]) -> str:
    # Tables are not prose, and scoring them as such turns valid UTF-8 into "Â°C". With next to
    # nothing to score, the library returns the first of these encodings that fits every byte.
    match = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
    ).best()
    if match is None:
        raise InputError(
            "this is not a text table in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
            "encoding, as in --encoding cp1250 or --encoding shift_jis. If it is packed, unpack "
            f"it. {_EXPORT_ADVICE}"
        )
    if match.encoding == "cp1252":
        notes.append("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return match.encoding


def text_grid(lines: list[str], separator: str | None, notes: list[str]) -> Grid:
    """The rows and comments of the lines, split at the given separator or the one that fits."""
    if binary := next((at for at, line in enumerate(lines, 1) if "\0" in line), None):
        raise InputError(
            f"line {binary} holds a NUL byte, so this is damaged or not a text table. Correct "
            "the line or, for UTF-16 without a byte-order mark, give --encoding utf-16-le. "
            + _EXPORT_ADVICE
        )
    if all(map(str.isspace, lines)):
        raise InputError("the file is empty.")
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines, separator = ["\n", *lines[1:]], separator or declared[1]
    sample = _sample(lines)
    separator = separator or _choose_separator(sample)
    if separator == SPACES:
        width = _aligned_width(sample)
        records = [Row(at, _split_aligned(line, width)) for at, line in enumerate(lines, 1)]
    else:
        width = _fit([_split_line(line, separator) for line in sample]).width
        records = _records(lines, separator)
    rows, empty = [], []
    for row in records:
        if cells := _mended(lines[row.line - 1], row.cells, separator, width):
            row = Row(row.line, cells)
        if any(map(str.strip, row.cells)):
            rows.append(row)
        else:
            empty.append(row.line)
    comments = _percent_comments(rows, lines, width, separator) | _comments(rows, lines, width)
    return Grid(
        [row for row in rows if row.line not in comments],
        notes,
        empty,
        [_uncommented(row, separator) for _, row in sorted(comments.items())],
        separator,
        quotes_first_column=bool(sample) and sample[len(sample) // 2].startswith('"'),
    )


def _sample(lines: list[str]) -> list[str]:
    """Lines from all over the file, so that a long preamble cannot outvote the table."""
    filled = [line for line in lines if not line.isspace()]
    filled = [line for line in filled if line[0] != "#"] or filled
    step = min(sum(map(len, filled)) // _SAMPLE_CHARACTERS, len(filled) // _FEWEST_LINES)
    return [line.rstrip("\n") for line in filled[:: step + 1]]


def _choose_separator(sample: list[str]) -> str:
    if _is_one_column(sample):
        return "\t"
    fits = {mark: _fit([_split_line(line, mark) for line in sample]) for mark in _DELIMITERS}
    best = max(fits, key=lambda mark: (fits[mark].width > 1, fits[mark].digits, fits[mark].rows))
    width = _aligned_width(sample)
    delimited, aligned = fits[best], _fit([_split_aligned(line, width) for line in sample])
    if delimited.width < 2:
        return SPACES if aligned.width > 1 else best
    if aligned.width < 2 or aligned.digits <= delimited.digits:
        return best
    # Spaces also occur inside cells, so they must explain the rows at least as well.
    needed = delimited.rows * (1 if best == "," or not delimited.digits else 2)
    return SPACES if aligned.rows >= needed else best


def _is_one_column(sample: list[str]) -> bool:
    """Whether this is one name above numbers, whose decimal commas would pass for separators."""
    return (
        len(sample) > 1
        and not is_number(sample[0])
        and "," not in sample[0]
        and len(sample[0].split()) == 1
        and all(is_number(line) or is_missing(line) for line in sample[1:])
    )


def _fit(rows: list[list[str]]) -> _Fit:
    digits: Counter[int] = Counter()
    widths = Counter(map(len, rows))
    for cells in rows:
        numbers = filter(is_number, map(without_per_cent, cells))
        digits[len(cells)] += sum(map(str.isdigit, "".join(numbers)))
    width = max(widths, key=lambda width: (digits[width], widths[width]), default=0)
    return _Fit(digits[width], widths[width], width)


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def _records(lines: list[str], separator: str) -> list[Row]:
    """Every row, with the line that it starts on."""
    # The extra line exposes a quote left open on the last one.
    reader, rows = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True), []
    done = 0
    try:
        for cells in reader:
            # A row of several lines must be well quoted, or a stray quote has swallowed other rows.
            if reader.line_num > done + 1:
                next(csv.reader(lines[done : reader.line_num], reader.dialect, strict=True))
            rows.append(Row(done + 1, cells))
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {done + 1} has a quote that is never closed, or a huge cell ({error}). "
            "Correct the line, or check --separator."
        ) from None
    return rows[:-1]


def _mended(line: str, cells: list[str], separator: str, width: int) -> list[str] | None:
    """A header's cells less a mark before them, or with names whole across brackets; else None."""
    if len(cells) == width + 1 and _HEADER_MARK.fullmatch(cells[0]) and cells[-1].strip():
        return None if all(map(is_number, cells[1:])) else cells[1:]
    if separator == SPACES or not ("(" in line or "[" in line or "{" in line):
        return None
    # Decoding has removed every byte-order mark, so one can stand in for the separator.
    hidden = re.sub(_BRACKETS, lambda unit: unit[0].replace(separator, "\ufeff"), line)
    names = [name.replace("\ufeff", separator) for name in _split_line(hidden, separator)]
    fits = len(names) == width or not any(map(is_number, cells))
    return names if fits and len(names) < len(cells) and "\n" not in "".join(cells) else None


def _split_words(line: str) -> list[str]:
    if line.isascii() and '"' not in line:
        return line.split()
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]


def _split_at_gaps(line: str) -> list[str]:
    return [cell.strip('"') for cell in _WIDE_GAP.split(line.strip())]


def _split_aligned(line: str, width: int) -> list[str]:
    """The line's cells, split at every space or, where names hold spaces, at wider gaps only."""
    words = _split_words(line := line.rstrip("\n"))
    if len(words) > width and len(cells := _split_at_gaps(line)) == width:
        return cells
    if len(words) > width and len(cells := _NAME_AND_UNIT.findall(line)) == width:
        return [cell.strip().strip('"') for cell in cells]
    for name in _LONG_NAMES if len(words) > width and line.startswith("%") else ():
        if len(cells := [n for part in _split_at_gaps(line) for n in name.findall(part)]) == width:
            return cells
    return words


def _aligned_width(sample: list[str]) -> int:
    """The number of columns that most lines can be split into."""
    votes: Counter[int] = Counter()
    for line in sample:
        words, cells = _split_words(line), _split_at_gaps(line)
        runs_numbers_together = any(sum(map(is_number, cell.split())) > 1 for cell in cells)
        gaps_count = len(cells) > 1 and not runs_numbers_together
        votes.update({len(words), len(cells)} if gaps_count else {len(words)})
    return max(votes, key=lambda width: (votes[width], width), default=0)


def _comments(rows: list[Row], lines: list[str], width: int) -> dict[int, Row]:
    """By line, the rows that start with a "#" which begins no error value or sample name."""
    marked = {row.line: row for row in rows if lines[row.line - 1].lstrip().startswith("#")}
    if not marked:
        return marked
    others = [row for row in rows if row.line not in marked]
    starts = [row.cells[0].strip() for row in others if any(map(is_number, row.cells))]
    starts = [cell for cell in starts if not is_missing(cell)]
    # Among rows that start with a number or a date, "#12" is such a row switched off.
    has_names = 2 * sum(cell.lstrip("+-.")[:1].isdigit() for cell in starts) <= len(starts)

    def is_sample(row: Row) -> bool:
        first, *rest = map(str.strip, row.cells)
        if is_missing(first) and first.strip("#"):
            return len(row.cells) >= width
        has_values = any(is_number(cell) or (cell and is_missing(cell)) for cell in rest)
        if is_missing(first):
            below_names = bool(others) and row.line > others[0].line
            return len(row.cells) == width and (has_values or (width == 1 and below_names))
        name = r"#[\w/-]+" if has_values and len(marked) > len(others) else r"#\d[\w/-]*( \w+)?"
        name += r"|# \d+" * (not starts)  # they cannot all be switched off
        return has_names and len(row.cells) >= max(width, 2) and bool(re.fullmatch(name, first))

    return {line: row for line, row in marked.items() if not is_sample(row)}


def _percent_comments(
    rows: list[Row], lines: list[str], width: int, separator: str
) -> dict[int, Row]:
    """By line, the "%" comments at the top. A lone one that fits the table is a header."""
    mark = r"\s*%(\s|$)" if separator == SPACES else "%( |$)"
    top = list(takewhile(lambda row: re.match(mark, lines[row.line - 1]), rows))
    return {} if len(top) == 1 and len(top[0].cells) == width else {r.line: r for r in top}


def _uncommented(row: Row, separator: str) -> Row:
    first, *rest = row.cells
    name = re.sub("^#+|^%(?= |$)", "", first.strip()).strip()
    lone_mark = [] if separator == SPACES else [first]
    return Row(row.line, ([name] if name else lone_mark) + rest)
