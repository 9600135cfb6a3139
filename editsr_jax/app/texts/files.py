"""Files of rules, and files of texts."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from editsr_jax.app.reading.text import read_lines
from editsr_jax.app.texts.words import split_at_spaces
from editsr_jax.rules.logic import literals_of
from editsr_jax.rules.patterns import PatternError, tokens_of

_RULE = re.compile(r"(?P<label>.+?) *(\[(?P<weight>[^][]*)\] *)?(:\s|\t|:(?=[$(]))\s*")
_HEADER = re.compile(r'(?i)"?(label|class)"?\s+"?(pattern|rule|regex)"?')
_TABLE_SUFFIXES = ".csv", ".xlsx", ".parquet"


class WrittenRule(NamedTuple):
    label: Any
    pattern: str
    weight: float = 1.0


class TextRules(NamedTuple):
    rules: list[WrittenRule]
    priorities: list[tuple[Any, Any]]  # The winner, and then the loser.


class Texts(NamedTuple):
    lines: list[int]
    texts: list[str]
    labels: list[str] | None


def _unquoted(cell: str) -> str:
    """Without the quotes that a spreadsheet puts around a whole cell."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")+"', cell) else cell


def _weight(text: str | None) -> float:
    try:
        if math.isfinite(weight := float("1" if text is None else text)):
            return weight
    except ValueError:
        pass
    raise ValueError(f"the weight must be a number such as 0.5, not {text!r}")


def _rule(line: str) -> WrittenRule:
    if not (head := _RULE.match(line, len(line) - len(line.lstrip()))):
        raise ValueError("write a rule as `label: pattern`, or a priority as `winner > loser`")
    pattern = line[head.end() :].strip()
    if re.search(r"\t[-\d.,]+$", pattern):
        raise ValueError("write a weight as `label [0.5]: pattern`")
    pattern = _unquoted(pattern) if "$" in pattern and "\t" in head[0] else pattern
    try:
        comment = next((t.position - 1 for t in tokens_of(pattern) if t.text == "#"), None)
        literals_of(pattern := pattern[:comment].rstrip(), split_at_spaces)
    except PatternError as error:
        raise PatternError(head.end() + error.position, error.problem) from None
    return WrittenRule(_unquoted(head["label"].strip()), pattern, _weight(head["weight"]))


def read_text_rules(path: Path) -> TextRules:
    book = TextRules([], [])
    for number, line in read_lines(path).items():
        if line.lstrip().startswith("#") or _HEADER.fullmatch(line.strip()):
            continue
        try:
            if priority := re.fullmatch(r"([^:>\t]+)>([^:>\t#]+)(#.*)?", line.strip()):
                book.priorities.append((priority[1].strip(), priority[2].strip()))
            else:
                book.rules.append(_rule(line))
        except ValueError as error:
            joint = ", " if isinstance(error, PatternError) else ": "
            raise ValueError(f"{path}, line {number}{joint}{error}") from None
    if not book.rules:
        raise ValueError(f"{path} holds no rule: write one a line, as `label: pattern`")
    return book


def format_rules(rules: Iterable[WrittenRule]) -> str:
    """As `read_text_rules` reads them."""
    return "".join(f"{label} [{weight:g}]: {pattern}\n" for label, pattern, weight in rules)


def _read_columns(path: Path, text: str, label: str | None, sheet: str | None) -> Texts:
    from editsr_jax.app.measurements import find_column, name_columns
    from editsr_jax.app.reading.cells import read_cells
    from editsr_jax.app.reading.tables import as_labels

    for cells in read_cells(path, sheet, is_prose=True):
        columns = name_columns(cells.headers)
        label = label or next((c.header for c in columns if c.header.lower() == "label"), None)
        wanted = [find_column(columns, name, str(path)) for name in (text, label) if name]
        texts, *labels = (as_labels(cells.body[column.position]).tolist() for column in wanted)
        return Texts([*cells.body.index], texts, labels[0] if labels else None)
    raise ValueError(f"no sheet of {path} holds a table")


def read_texts(
    path: Path, text: str | None = None, label: str | None = None, sheet: str | None = None
) -> Texts:
    """The named columns of a table. Or else lines, each a text or a label, a tab and a text."""
    if text or label or sheet or path.suffix.lower() in _TABLE_SUFFIXES:
        return _read_columns(path, text or "text", label, sheet)
    rows = {number: line.rstrip().split("\t", 1) for number, line in read_lines(path).items()}
    first, names = next(iter(rows.items()), (0, []))
    if (names := [_unquoted(name.strip()).lower() for name in names]) in (
        ["text"],
        ["label", "text"],
    ):
        del rows[first]
    elif names == ["text", "label"]:
        rows = {number: row[::-1] for number, row in rows.items() if number != first}
    texts, untabbed = [row[-1] for row in rows.values()], [n for n in rows if not rows[n][1:]]
    if len(untabbed) == len(rows):
        return Texts([*rows], texts, None)
    for number in untabbed:
        raise ValueError(f"{path}, line {number}: put a tab between the label and the text")
    return Texts(
        [*rows], [*map(_unquoted, texts)], [_unquoted(r[0].strip()) for r in rows.values()]
    )
