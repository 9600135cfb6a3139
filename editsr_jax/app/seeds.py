"""scikit-learn's `random_state` as the seed that the estimators pass on."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
