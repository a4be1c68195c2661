"""A finding, and its two public faces: a candidate's flag and a result's warning."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from mlpselect._errors import SelectionWarning
from mlpselect._findings.wording import FOR_INFORMATION, in_words
from mlpselect._recorded import recorded


class Finding:
    """A code with its values. `key` is the code, or CODE.CASE where a code has several wordings."""

    def __init__(self, key: str, **values: Any) -> None:
        self.key, self.values = key, values
        self.code = key.partition(".")[0]

    @property
    def message(self) -> str:
        return in_words(self.key, self.values)

    def flag(self) -> Flag:
        return Flag(self.code, self.message)

    def notice(self) -> Notice:
        return Notice(self.message, self.code)


@recorded
class Flag(str):
    """A candidate's flag. It is the code itself, so ``"saturated" in candidate.flags`` works."""

    message: str

    def __new__(cls, code: str, message: str = "") -> Flag:
        flag = super().__new__(cls, code)
        flag.message = message
        return flag

    @property
    def code(self) -> str:
        return str.__str__(self)


@recorded
class Notice(str):
    """A selection's warning. It is the message itself, and has a stable `code`."""

    code: str

    def __new__(cls, message: str, code: str = "") -> Notice:
        notice = super().__new__(cls, message)
        notice.code = code
        return notice

    @property
    def message(self) -> str:
        return str.__str__(self)


def as_flags(findings: Iterable[Finding]) -> tuple[Flag, ...]:
    """One for each code: the first."""
    return tuple(dict.fromkeys(finding.flag() for finding in findings))


def as_notices(findings: Iterable[Finding]) -> tuple[Notice, ...]:
    return tuple(finding.notice() for finding in findings)


def only_informs(message: str) -> bool:
    return isinstance(message, Notice) and message.code in FOR_INFORMATION


def lead_for(message: str) -> str:
    return "Note" if only_informs(message) else "Warning"


def warn_once(notices: Sequence[Notice], depth: int = 0) -> None:
    """From a public function, or `depth` calls below one, that it points at the caller."""
    if serious := [notice for notice in notices if not only_informs(notice)]:
        warnings.warn("\n".join(serious), SelectionWarning, stacklevel=3 + depth)
