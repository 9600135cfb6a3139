"""Checks that the settings of formulas, rules and causes share. Each error names its setting."""

from collections.abc import Sequence
from numbers import Integral


def check_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {count!r}")


def check_choice(name: str, choice: object, choices: Sequence[str]) -> None:
    if choice not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
