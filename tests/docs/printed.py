"""Compares the output that a page shows with what was printed."""

import math
import re
from functools import cache

SHORTENED = r"-?\d+\.\d*…"
PIECES = re.compile(rf"({SHORTENED}|…)")
NUMBER = re.compile(r"-?\d+\.?\d*")


def agrees(shown, printed):
    """Spacing is free, and … stands for anything.

    After a number it stands for further digits. Rounding may then tip the last one shown by one.
    """
    pieces = [piece for piece in PIECES.split(" ".join(shown.split())) if piece]
    printed = " ".join(printed.split())

    @cache
    def matches(first, at):
        if first == len(pieces):
            return at == len(printed)
        piece = pieces[first]
        if piece == "…":
            return any(matches(first + 1, end) for end in range(at, len(printed) + 1))
        if piece.endswith("…"):
            number = NUMBER.match(printed, at)
            return bool(
                number and is_near(piece[:-1], number[0]) and matches(first + 1, number.end())
            )
        piece = piece.lstrip() if pieces[first - 1 : first] == ["…"] else piece
        piece = piece.rstrip() if pieces[first + 1 : first + 2] == ["…"] else piece
        return printed.startswith(piece, at) and matches(first + 1, at + len(piece))

    return matches(0, 0)


def roughly_agrees(shown, printed):
    """The same words, with numbers as close as two processors' fits bring them."""
    words, numbers = (
        [find(" ".join(text.split())) for text in (shown, printed)]
        for find in (NUMBER.split, NUMBER.findall)
    )
    return words[0] == words[1] and all(
        math.isclose(float(a), float(b), rel_tol=0.4) for a, b in zip(*numbers, strict=True)
    )


def is_near(shown, printed):
    step = 10.0 ** -len(shown.partition(".")[2])
    middle = float(shown) + step / 2 * (-1 if shown.startswith("-") else 1)
    return abs(float(printed) - middle) <= 1.5 * step
