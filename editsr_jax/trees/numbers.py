"""Tidy numbers: small fractions, alone or times a power of pi or a square root."""

import math
from fractions import Fraction
from functools import cache
from itertools import product
from typing import NamedTuple


class Tidy(NamedTuple):
    """`fraction * sqrt(radicand) * pi**pi_power`"""

    fraction: Fraction
    radicand: int
    pi_power: float

    def __float__(self) -> float:
        return float(self.fraction) * math.sqrt(self.radicand) * math.pi**self.pi_power

    @property
    def cost(self) -> int:
        """Roughly, how many tidy numbers are as plain as this one."""
        irrational = {(1, 0.0): 1, (1, 1.0): 3}.get((self.radicand, abs(self.pi_power)), 8)
        return abs(self.fraction.numerator) * self.fraction.denominator * irrational


_IRRATIONALS = [(1, 0.0), (1, 1.0), (1, -1.0), (1, 2.0), (1, -2.0), (1, 3.0), (1, -3.0)]
_IRRATIONALS += [(2, 0.0), (3, 0.0), (1, 0.5), (1, -0.5), (2, 0.5), (2, -0.5)]


def recognize(value: float, tolerance: float) -> Tidy | None:
    if not 1e-4 < abs(value) < 100:
        return None
    for radicand, pi_power in _IRRATIONALS:
        unit = float(Tidy(Fraction(1), radicand, pi_power))
        tidy = Tidy(Fraction(value / unit).limit_denominator(64), radicand, pi_power)
        is_small = abs(tidy.fraction.numerator) * tidy.fraction.denominator <= 160
        if is_small and math.isclose(float(tidy), value, rel_tol=tolerance):
            # Fifths and tenths read better as decimals.
            return None if unit == 1 and tidy.fraction.denominator % 5 == 0 else tidy
    return None


def is_tidy(value: float) -> bool:
    # A larger whole number is more likely a rounded decimal than exact.
    return (value % 1 == 0 and abs(value) <= 100) or bool(recognize(value, tolerance=1e-15))


@cache
def _plain_numbers() -> list[tuple[float, Tidy]]:
    fractions = {Fraction(top, bottom) for top, bottom in product(range(1, 17), repeat=2)}
    numbers = (Tidy(fraction, *unit) for fraction, unit in product(sorted(fractions), _IRRATIONALS))
    plain = [tidy for tidy in numbers if tidy.cost <= 200 and is_tidy(float(tidy))]
    return [(float(tidy), tidy) for tidy in sorted(plain, key=lambda tidy: tidy.cost)]


def plainest_near(value: float, tolerance: float) -> Tidy | None:
    for number, tidy in _plain_numbers():
        if abs(number - abs(value)) <= tolerance * number:
            return tidy if value > 0 else tidy._replace(fraction=-tidy.fraction)
    return None
