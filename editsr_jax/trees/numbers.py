"""Tidy numbers: small fractions, alone or times a power of pi or a square root."""

import math
from fractions import Fraction
from typing import NamedTuple


class Tidy(NamedTuple):
    """`fraction * sqrt(radicand) * pi**pi_power`"""

    fraction: Fraction
    radicand: int
    pi_power: float

    def __float__(self) -> float:
        return float(self.fraction) * math.sqrt(self.radicand) * math.pi**self.pi_power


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
