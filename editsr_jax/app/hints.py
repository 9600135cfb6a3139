"""What users say of their law, checked and put in the search's terms."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from editsr_jax.app.formula_rules import Rules, make_rulebook
from editsr_jax.app.measurements import Column, Measurements, find_column
from editsr_jax.checks import check_count
from editsr_jax.search.knowledge.limits import BINARY_OPERATORS, UNARY_OPERATORS
from editsr_jax.search.knowledge.records import Guess, Limits
from editsr_jax.search.knowledge.rulebook import Rule
from editsr_jax.trees.node import leaf
from editsr_jax.trees.parsing import MAX_LENGTH, NODES, TYPOGRAPHY, parse
from editsr_jax.trees.size import CONSTANT_SIZE

MAX_GUESSES = 20

_SPELLINGS = {"**": "^", "pow": "^", "plus": "+", "sub": "-", "mult": "*", "div": "/"}
_LETTER = r"[^\W²³]"


class Hints(NamedTuple):
    """Columns are given by name or by position."""

    guesses: str | Sequence[str] | None = None
    binary_operators: Sequence[str] | None = None
    unary_operators: Sequence[str] | None = None
    maxsize: int | None = None
    required: Sequence[str | int] | None = None
    monotonic: Mapping[Any, int] | None = None
    rules: Rules | None = None


def _as_list(items: Any) -> list:
    return [] if items is None else [items] if isinstance(items, str | Integral) else list(items)


def _operators(hints: Hints) -> frozenset[str] | None:
    """As in PySR, giving only one list leaves the four arithmetic operators, or no function."""
    if hints.binary_operators is None and hints.unary_operators is None:
        return None
    binary = BINARY_OPERATORS[:4] if hints.binary_operators is None else hints.binary_operators
    binary = [_SPELLINGS.get(name, name) for name in _as_list(binary)]
    unary = _as_list(hints.unary_operators)
    for given, known in ((binary, BINARY_OPERATORS), (unary, UNARY_OPERATORS)):
        for name in (name for name in given if name not in known):
            raise ValueError(
                f"there is no such operator as {name!r}: choose from {' '.join(known)}"
            )
    if "*" not in binary:
        raise ValueError("the binary operators must include *, which every coefficient needs")
    return frozenset(binary + unary)


def _directions(hints: Hints) -> Mapping[Any, int]:
    directions = hints.monotonic or {}
    if not isinstance(directions, Mapping) or not {*directions.values()} <= {1, -1}:
        raise ValueError("monotonic must map each column to 1 (increasing) or -1 (decreasing)")
    return directions


def named_columns(hints: Hints, rules: Sequence[Rule], data: Measurements) -> list[Column]:
    """The inputs that a guess, a limit or a rule names."""
    guesses, _ = read_guesses(hints, data.inputs, data.targets[0])
    named = [data.inputs[j] for guess in guesses for j in guess.columns]
    named += [find_column(data.inputs, c) for c in (*_as_list(hints.required), *_directions(hints))]
    return named + [c for c in data.inputs if any(c.name in rule.automaton.words for rule in rules)]


def read_limits(hints: Hints, rules: Sequence[Rule], inputs: Sequence[Column]) -> Limits:
    def index(wanted: str | int) -> int:
        return inputs.index(find_column(inputs, wanted))

    if hints.maxsize is not None:
        check_count("maxsize", hints.maxsize, CONSTANT_SIZE)
    required = tuple(map(index, _as_list(hints.required)))
    monotonic = {index(column): int(direction) for column, direction in _directions(hints).items()}
    operators, names = _operators(hints), [column.name for column in inputs]
    rulebook = make_rulebook(rules, names, operators, required) if rules else None
    return Limits(operators, hints.maxsize or math.inf, required, monotonic, rulebook)


def _read_guess(text: str, inputs: Sequence[Column], target: Column) -> tuple[Guess, list[str]]:
    """The guess, and the names in it that are taken as constants."""
    index_of = {column.name: j for j, column in enumerate(inputs)}
    # A name such as `flow rate` is found as it is. One that reads as a number needs backticks.
    odd = [n for n in (*index_of, target.name) if not re.fullmatch(rf"{_LETTER}+|[\d.e+-]+", n)]
    word = "|".join([*map(re.escape, sorted(odd, key=len, reverse=True)), rf"(?!\d){_LETTER}+"])
    whole_word = rf"(?<!{_LETTER})(?<!\d\.)(?P<word>{word})(?!{_LETTER})"
    token = rf"\?|`(?P<quoted>[^`]*)`|{whole_word}(?P<call>\s*\()?"
    constants, columns, holes = list[str](), set[int](), list[str]()

    def rename(match: re.Match) -> str:
        name = match["word"] or match["quoted"]
        if match["call"]:
            return match[0]
        if name is None:
            holes.append(f"h{len(holes)}")
            return f" {holes[-1]} "
        if name in index_of:
            columns.add(index_of[name])
            return f" x{index_of[name]} "
        if match["quoted"] or name == target.name:
            raise ValueError(f"{name!r} is not one of the inputs")
        if name in ("pi", "π"):
            return " pi "
        constants.extend({name} - {*constants})
        return f" c{constants.index(name)} "

    if len(text) > MAX_LENGTH // 4:
        raise ValueError(f"it may have at most {MAX_LENGTH // 4} characters")
    right_side = re.sub(rf"^\s*{re.escape(target.name)}\s*=", "", text)
    renamed = re.sub(token, rename, right_side).translate(TYPOGRAPHY)
    names = ["pi", *holes, *(f"x{j}" for j in columns), *(f"c{k}" for k in range(len(constants)))]
    parse(renamed, NODES, dict.fromkeys(names, leaf(1.0, [1.0])))
    return Guess(renamed, text, tuple(sorted(columns)), len(constants), len(holes)), constants


def read_guesses(
    hints: Hints, inputs: Sequence[Column], target: Column
) -> tuple[tuple[Guess, ...], list[str]]:
    """The guesses, and notes that let a mistyped column show."""
    guesses, notes = [], []
    if len(texts := _as_list(hints.guesses)) > MAX_GUESSES:
        raise ValueError(f"give at most {MAX_GUESSES} guesses, not {len(texts)}")
    for text in texts:
        if not isinstance(text, str):
            raise ValueError(f"a guess must be text, such as 'a*x/(b + x)', not {text!r}")
        try:
            guess, constants = _read_guess(text, inputs, target)
        except ValueError as error:
            raise ValueError(f"cannot read the guess {text[:80]!r}: {error}") from error
        guesses.append(guess)
        if constants:
            notes.append(f"In {text!r}, the constants to fit are {', '.join(constants)}.")
    return tuple(guesses), notes
