"""Find the separator of CSV, TSV or aligned text, and the lines that show its layout."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from mlpselect._errors import InputError
from mlpselect._files.cells import is_missing, is_number, without_per_cent
from mlpselect._files.grid import Grid, Row
from mlpselect._files.text import EXPORT_ADVICE, Delimited, Text, joined

SPACES = " "
_DELIMITERS = "\t;,|"  # in order of preference
# A sample has as many lines as fit in so many characters, within these bounds.
_SAMPLE_CHARACTERS, _FEWEST_LINES, _MOST_LINES = 20_000, 15, 500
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


def text_grid(text: Text, separator: str | None, header: object, notes: list[str]) -> Grid:
    """Split the lines that are irregular, and a sample of the others from both ends and between."""
    _refuse_binary(text)
    declared = _SEPARATOR_LINE.fullmatch(text[1])
    size = _SAMPLE_CHARACTERS * text.stop // sum(map(len, text.blocks))
    size = min(max(size, _FEWEST_LINES), _MOST_LINES)
    sample = _sample(text, 2 if declared else 1, size)
    separator = separator or (declared[1] if declared else _choose_separator(sample))
    delimiter = separator
    if separator == SPACES or not separator.isascii():
        text, delimiter = Text(_with_tabs(text, separator, _aligned_width(sample))), "\t"
    widths = np.append(0, text.plain_widths(delimiter))
    width = int(np.bincount(widths[widths > 0], minlength=2)[1:].argmax()) + 1
    irregular = widths != width
    chosen = irregular | np.roll(irregular, 1)
    regular = np.flatnonzero(~irregular)
    below = regular[regular >= header] if isinstance(header, int) else regular
    for lines in (regular[:size], below[:size], regular[:: len(regular) // size + 1]):
        chosen[lines] = True
    chosen[regular[-size:]] = True

    is_row, rows, empty, done = ~irregular, [], [], 2 if declared else 1
    is_row[:done] = False
    for line in np.flatnonzero(chosen).tolist():
        if line >= done:
            cells, done = _record(text, line, delimiter)
            if (mended := _mended(text[line], cells, delimiter, width)) is not cells:
                irregular[line] = True
            is_row[line:done] = False
            if any(map(str.strip, mended)):
                rows.append(Row(line, mended))
            else:
                empty.append(line)
    comments = _percent_comments(rows, text, width, separator) | _comments(rows, text, width)
    rows = [row for row in rows if row.line not in comments]
    is_row[[row.line for row in rows]] = True
    return Grid(
        Delimited(text, delimiter, width, set(np.flatnonzero(irregular).tolist())),
        np.flatnonzero(is_row),
        rows,
        notes,
        [_uncommented(row, separator) for _, row in sorted(comments.items())],
        empty,
        separator,
        quotes_first_column=bool(sample) and sample[len(sample) // 2].startswith('"'),
    )


def _refuse_binary(text: Text) -> None:
    for first, block in zip(text.firsts, text.blocks, strict=True):
        if (at := block.find(0)) >= 0:
            line = first + block.count(b"\n", 0, at)
            raise InputError(
                f"line {line} holds a NUL byte, so this is damaged or not a text table. Correct "
                "the line or, for UTF-16 without a byte-order mark, give --encoding utf-16-le. "
                + EXPORT_ADVICE
            )
    if all(map(bytes.isspace, text.blocks)):
        raise InputError("the file is empty.")


def _sample(text: Text, first: int, size: int) -> list[str]:
    """Take lines from all over the file, so that a long preamble cannot outvote the table."""
    # An odd step, since every other line may be empty.
    spread = range(first, text.stop, text.stop // (2 * _MOST_LINES) | 1)
    filled = [line for at in spread if (line := text[at]).strip()]
    filled = [line for line in filled if line[0] != "#"] or filled
    return filled[:: len(filled) // size + 1]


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
    """Recognise one name above numbers, whose decimal commas would pass for separators."""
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


def _record(text: Text, line: int, delimiter: str) -> tuple[list[str], int]:
    """Return the cells of the row that starts on `line`, and the line after it."""
    try:
        # A row of several lines must be well quoted, or a stray quote has swallowed other rows.
        for strict in (False, True):
            # The extra line exposes a quote left open on the last one.
            lines = chain((text[at] + "\n" for at in range(line, text.stop)), "\n")
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
            cells = next(reader)
            if reader.line_num == 1:
                break
    except csv.Error as error:
        raise InputError(
            f"line {line} has a quote that is never closed, or a huge cell ({error}). "
            "Correct the line, or check --separator."
        ) from None
    return cells, line + reader.line_num


def _mended(line: str, cells: list[str], delimiter: str, width: int) -> list[str]:
    """Undo what gives a header too many cells: a mark before it, or separators in brackets."""
    if len(cells) == width + 1 and _HEADER_MARK.fullmatch(cells[0]) and cells[-1].strip():
        return cells if all(map(is_number, cells[1:])) else cells[1:]
    if not any(bracket in line for bracket in "([{"):
        return cells
    # Decoding has removed every byte-order mark, so one can stand in for the separator.
    hidden = re.sub(_BRACKETS, lambda unit: unit[0].replace(delimiter, "\ufeff"), line)
    names = [name.replace("\ufeff", delimiter) for name in _split_line(hidden, delimiter)]
    fits = len(names) == width or not any(map(is_number, cells))
    return names if fits and len(names) < len(cells) and "\n" not in "".join(cells) else cells


def _with_tabs(text: Text, separator: str, width: int) -> Iterator[str]:
    for block in text.blocks:
        rows = (
            _split_aligned(line, width) if separator == SPACES else _split_line(line, separator)
            for line in block.decode().split("\n")[:-1]
        )
        yield "".join(joined(cells, "\t") + "\n" for cells in rows)


def _split_words(line: str) -> list[str]:
    if line.isascii() and '"' not in line:
        return line.split()
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]


def _split_at_gaps(line: str) -> list[str]:
    return [cell.strip('"') for cell in _WIDE_GAP.split(line.strip())]


def _split_aligned(line: str, width: int) -> list[str]:
    """Split at every space or, where names hold spaces, at wider gaps only."""
    words = _split_words(line)
    if len(words) > width and len(cells := _split_at_gaps(line)) == width:
        return cells
    if len(words) > width and len(cells := _NAME_AND_UNIT.findall(line)) == width:
        return [cell.strip().strip('"') for cell in cells]
    for name in _LONG_NAMES if len(words) > width and line.startswith("%") else ():
        if len(cells := [n for part in _split_at_gaps(line) for n in name.findall(part)]) == width:
            return cells
    return words


def _aligned_width(sample: list[str]) -> int:
    """Return the number of columns that most lines can be split into."""
    votes: Counter[int] = Counter()
    for line in sample:
        words, cells = _split_words(line), _split_at_gaps(line)
        runs_numbers_together = any(sum(map(is_number, cell.split())) > 1 for cell in cells)
        gaps_count = len(cells) > 1 and not runs_numbers_together
        votes.update({len(words), len(cells)} if gaps_count else {len(words)})
    return max(votes, key=lambda width: (votes[width], width), default=0)


def _comments(rows: list[Row], text: Text, width: int) -> dict[int, Row]:
    """Of the rows that start with "#", those where it begins no error value or sample name."""
    marked = {row.line: row for row in rows if text[row.line].lstrip().startswith("#")}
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


def _percent_comments(rows: list[Row], text: Text, width: int, separator: str) -> dict[int, Row]:
    """MATLAB's and COMSOL's, at the top. One such line that fits the table is a header: "% fat"."""
    mark = r"%(\s|$)" if separator == SPACES else "%( |$)"
    top = list(takewhile(lambda row: re.match(mark, text[row.line]), rows))
    return {} if len(top) == 1 and len(top[0].cells) == width else {r.line: r for r in top}


def _uncommented(row: Row, separator: str) -> Row:
    first, *rest = row.cells
    name = re.sub("^#+|^%(?= |$)", "", first.strip()).strip()
    lone_mark = [] if separator == SPACES else [first]
    return Row(row.line, ([name] if name else lone_mark) + rest)
