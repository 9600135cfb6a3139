"""Rules about formulas, as users write them: a keyword and a pattern on each line."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from editsr_jax.app.reading.text import read_lines
from editsr_jax.rules.automaton import compile_pattern
from editsr_jax.rules.patterns import PatternError, quote
from editsr_jax.search.knowledge.paths import OPERATOR_WORDS, Words
from editsr_jax.search.knowledge.rulebook import Rule, Rulebook

MAX_RULES = 200
DEFAULT_NATS = 3.0
MOST_NATS = 20.0

Rules = str | PathLike | Sequence[str | Sequence]

_LINE = re.compile(
    r"\s*(?P<kind>forbid|require|prefer|avoid)\b:?\s*"
    r"((?P<nats>[-+]?\d*\.?\d+):?\s+(?=\S))?(?P<pattern>.*)",
    re.IGNORECASE,
)
# The operators of `binary_operators` and `unary_operators` that can write each word.
_WRITTEN_BY = {"add": {"+", "-"}, "div": {"/", "inv", "^"}, "sqrt": {"sqrt", "^"}, "pow": {"*"}}


def numbered_lines(source: Rules, most: int, what: str) -> list[tuple[int, str]]:
    """Of a file, a text or a list, without the blank ones and the comments."""
    if isinstance(source, PathLike):
        texts = read_lines(Path(source))
    else:
        items = enumerate(source.splitlines() if isinstance(source, str) else source, start=1)
        texts = {
            k: " ".join(map(str, x)) if isinstance(x, tuple | list) else str(x) for k, x in items
        }
    lines = [(k, line) for k, line in texts.items() if line.strip()[:1] not in ("", "#")]
    if len(lines) > most:
        raise ValueError(f"give at most {most} {what}, not {len(lines)}")
    return lines


def _read_rule(line: str) -> Rule:
    if not (match := _LINE.fullmatch(line.strip())):
        raise ValueError("start it with forbid, require, prefer or avoid; give a file as a Path")
    kind, nats = match["kind"].lower(), float(match["nats"] or DEFAULT_NATS)
    try:
        automaton = compile_pattern(match["pattern"])
    except PatternError as error:
        indent = len(line) - len(line.lstrip()) + match.start("pattern")
        raise PatternError(indent + error.position, error.problem) from error
    if kind in ("prefer", "avoid"):
        if not 0 < nats <= MOST_NATS:
            raise ValueError(f"a weight must be above 0, and at most {MOST_NATS:g}")
        return Rule("prefer", match["pattern"], automaton, nats if kind == "prefer" else -nats)
    if match["nats"]:
        raise ValueError("only prefer and avoid take a weight")
    return Rule("forbid" if kind == "forbid" else "require", match["pattern"], automaton)


def unknown_words(rule: Rule, names: Sequence[str]) -> list[str]:
    return sorted({*rule.automaton.words} - {*OPERATOR_WORDS, *names})


def read_rules(rules: Rules | None, names: Sequence[str] | None) -> list[Rule]:
    """If the columns' `names` are given, a hard rule may name no other."""
    found = []
    for number, line in numbered_lines(() if rules is None else rules, MAX_RULES, "rules"):
        try:
            found.append(rule := _read_rule(line))
            if names and rule.kind != "prefer" and (unknown := unknown_words(rule, names)):
                known = ", ".join(OPERATOR_WORDS)
                raise ValueError(f"{unknown[0]!r} is neither an input column nor one of {known}")
        except ValueError as error:
            raise ValueError(f"rule on line {number}, {line.strip()[:60]!r}: {error}") from error
    return found


def as_line(pattern: str, nats: float) -> str:
    return f"{'prefer' if nats > 0 else 'avoid'} {min(abs(nats), MOST_NATS):.1f} {pattern}"


def _allowed_words(operators: frozenset[str] | None) -> Words:
    if operators is None:
        return OPERATOR_WORDS
    return tuple(word for word in OPERATOR_WORDS if operators & _WRITTEN_BY.get(word, {word}))


def make_rulebook(
    rules: Sequence[Rule],
    names: Sequence[str],
    operators: frozenset[str] | None,
    required: Sequence[int],
) -> Rulebook:
    """Raises `ValueError` for rules that nothing can satisfy."""
    book = Rulebook(rules, names, _allowed_words(operators))
    for pattern in ("$+", *(f"$* {quote(names[j])}" for j in required)):
        what = "the rules" if pattern == "$+" else f"the rules and have the column {pattern[3:]}"
        book.demand(Rule("require", what, compile_pattern(pattern)))
    return book
