"""The candidates' names in a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mlpselect._spec.candidates import FIELD_CHECKS, Spec

# More are only counted, unless that would not tell two lists apart.
_INPUTS_IN_A_LABEL = 4


def labels_for(specs: Sequence[Spec], prior: str, *, in_a_sentence: bool = False) -> list[str]:
    """Each one's kind and size, and the fields in which those that have them differ.

    `prior` is that of the networks that name none.
    """
    fields = [spec._options() for spec in specs]
    fields = [
        each | {"prior": each["prior"] or prior} if "prior" in each else each for each in fields
    ]
    differing = [n for n in FIELD_CHECKS if len({each[n] for each in fields if n in each}) > 1]
    counts = Counter(len(inputs) for inputs in {each.inputs for each in specs} if inputs)

    def describe(spec: Spec, name: str, value: Any) -> str:
        if name == "inputs":
            if value and len(value) > _INPUTS_IN_A_LABEL and counts[len(value)] == 1:
                return f"{len(value)} inputs"
            return "all inputs" if value is None else "inputs " + " ".join(map(str, value))
        if value in (None, "none") or (name == "activation" and not spec.hidden):
            return ""
        if name == "components":
            return f"{value} component{'s' * (value != 1)}"
        return "+".join(value) if isinstance(value, tuple) else str(value)

    labels = []
    for spec, own in zip(specs, fields, strict=True):
        details = (describe(spec, name, own[name]) for name in differing if name in own)
        labels.append(
            ", ".join([spec._in_a_sentence if in_a_sentence else str(spec), *filter(None, details)])
        )
    # Yardsticks can differ in what no label shows.
    return [
        f"{label} ({labels[: i + 1].count(label)})" if labels.count(label) > 1 else label
        for i, label in enumerate(labels)
    ]
