"""A user's numbers with their names, from a file or from Python, and which columns to search."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct

_UNIT = re.compile(r"(.*\S)\s+\[([^\[\]]+)\]")
_COUNTER = re.compile(
    r"#|(.*[ _])?(id|idx|index|no\.?|nr\.?|obs|observation|record|sample|unnamed: \d+)"
    r"|(row|line|case)([ _]?(id|no\.?|num|number|names?))?",
    re.IGNORECASE,
)


class Column(Struct, frozen=True):
    """Part of the stored format of models."""

    header: str
    name: str  # The header, less any unit.
    unit: str | None
    position: Annotated[int, Meta(ge=0)]  # In the user's table.

    def among(self, others: Sequence["Column"]) -> "Column":
        """The same column in another table."""
        other = find_column(others, self.name)
        if self.unit and other.unit and self.unit != other.unit:
            raise ValueError(
                f"{self.name!r} was fitted in {self.unit}: convert it from {other.unit}"
            )
        return other


class Measurements(NamedTuple):
    X: np.ndarray
    Y: np.ndarray  # [rows, targets]
    inputs: list[Column]
    targets: list[Column]
    notes: list[str]  # What was left out, and why.
    weights: np.ndarray | None = None  # Like Y.
    are_weights_absolute: bool = False  # They are 1/sigma**2.
    groups: np.ndarray | None = None  # Each row's label, as text.
    group_column: Column | None = None

    def rows(self, which: Any) -> "Measurements":
        fields = {name: getattr(self, name) for name in ("X", "Y", "weights", "groups")}
        return self._replace(**{name: v[which] for name, v in fields.items() if v is not None})


def name_columns(headers: Sequence[str]) -> list[Column]:
    """A header such as `r [km]` gives a name and a unit, unless that name would be taken twice."""
    matches = [_UNIT.fullmatch(header) for header in headers]
    parts = [m.groups() if m else (h, None) for m, h in zip(matches, headers, strict=True)]
    uses = Counter(name for name, _ in parts)
    return [
        Column(header, name if not unit or uses[name] == 1 else header, unit, position)
        for position, (header, (name, unit)) in enumerate(zip(headers, parts, strict=True))
    ]


def find_column(columns: Sequence[Column], wanted: str | int, owner: str = "the table") -> Column:
    """By header, name or position, or else by a name that differs only in case and spacing."""

    def loosely(text: object) -> str:
        return "".join(str(text).casefold().split())

    exact = [c for c in columns if wanted in (c.header, c.name, c.position)]
    loose = [c for c in columns if loosely(wanted) in (loosely(c.header), loosely(c.name))]
    if exact or len(loose) == 1:
        return (exact or loose)[0]
    listed = ", ".join(repr(c.header) for c in columns[:12]) + ", ..." * (len(columns) > 12)
    raise ValueError(f"{owner} has no column {wanted!r}; its columns are {listed}")


def weights_from_sigma(sigma: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        weights = sigma**-2.0
    if np.any((sigma <= 0) | (weights == np.inf)):
        raise ValueError("every sigma must be more than 0")
    return weights


def holds_no_numbers(column: Column) -> str:
    return f"Left out column {column.header!r}, which holds no numbers."


def without_idle_columns(data: Measurements, named: Collection[Column]) -> Measurements:
    """Leave out columns that are constant, repeat another, or count the rows, unless `named`."""
    kept, notes, seen = [], [], dict[int, int]()
    for j, (column, values) in enumerate(zip(data.inputs, data.X.T, strict=True)):
        twin = seen.setdefault(hash(values[:: len(values) // 1000 + 1].tobytes()), j)
        is_counter = _COUNTER.fullmatch(column.name) and not np.any(values % 1)
        reason = None
        if values.min() == values.max():
            reason = "is constant"
        elif twin in kept and np.array_equal(values, data.X[:, twin]):
            reason = f"repeats {data.inputs[twin].header!r}"
        elif is_counter and np.all(np.diff(values) > 0) and len(data.inputs) > 1:
            reason = "numbers the rows"
        if reason and column not in named:
            notes.append(f"Left out column {column.header!r}, which {reason}.")
        else:
            kept.append(j)
    if not kept or not notes:
        return data
    inputs = [data.inputs[j] for j in kept]
    return data._replace(X=data.X[:, kept], inputs=inputs, notes=data.notes + notes)
