"""Every distinct formula found so far, and the choice of which to work on next."""

import numpy as np

from editsr_jax.search.objective import Candidate, log_error
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.trees.canonical import shape
from editsr_jax.trees.node import Node

_CAPACITY = 20_000
_RANKED = 500
_PRESSURE = 0.03  # The fall in log error that makes up for one unit of size.
_FATIGUE = 1.5  # How fast a candidate's claim fades with its visits.


class Archive:
    """Keeps the best fit of each shape, and the smallest spelling of each function."""

    def __init__(self, sharpness: float = 1.0) -> None:
        self._sharpness = sharpness
        self.candidates: list[Candidate] = []
        self._slot_of: dict[object, int] = {}
        self._log_error, self._size, self._visits, self._disfavour = np.zeros((4, _CAPACITY))
        self._best_of_size: dict[int, Candidate] = {}

    def add(self, candidate: Candidate, is_admissible: bool = True, disfavour: float = 0) -> None:
        """One that is not admissible may lead to an answer, but is none itself.

        `disfavour` is in nats, and comes from the user's rules.
        """
        rival = self._best_of_size.get(candidate.size)
        if is_admissible and (rival is None or candidate.loss < rival.loss):
            self._best_of_size[candidate.size] = candidate

        error = self._sharpness * float(log_error(candidate.loss))
        # Formulas whose errors agree to many digits are one function, spelt in two ways.
        keys = (shape(candidate.node), round(error, 5))
        slot = self._slot_of.get(keys[0], self._slot_of.get(keys[1]))
        if slot is None:
            if len(self.candidates) == _CAPACITY:
                self._forget_worse_half()
            slot = len(self.candidates)
            self.candidates.append(candidate)
            self._visits[slot] = 0
        else:
            gain = self._log_error[slot] - error
            is_smaller = candidate.size < self._size[slot] and gain > -1e-4
            if gain < 1e-4 and not is_smaller:
                return
            if gain > 0.1 or is_smaller:
                self._visits[slot] = 0
        self.candidates[slot] = candidate
        self._log_error[slot], self._size[slot] = error, candidate.size
        self._disfavour[slot] = disfavour
        self._slot_of.update(dict.fromkeys(keys, slot))

    def _costs(self) -> np.ndarray:
        count = len(self.candidates)
        return self._log_error[:count] + _PRESSURE * (self._size + self._disfavour)[:count]

    def _forget_worse_half(self) -> None:
        kept = np.argsort(self._costs())[: _CAPACITY // 2]
        rows = [(self.candidates[k], self._visits[k], self._disfavour[k]) for k in kept]
        self.candidates, self._slot_of = [], {}
        for candidate, visits, disfavour in rows:
            self.add(candidate, False, disfavour)
            self._visits[len(self.candidates) - 1] = visits

    def visit(self, max_size: float, effort: float, is_choosy: bool = False) -> tuple[Node, bool]:
        """A good candidate within `max_size`, and whether this is its first full visit.

        Visits are shared out by rank. Shared by error, they would all go to impostors, whose
        error falls with every term that is added.
        """
        cost = self._costs() + is_choosy * self._disfavour[: len(self.candidates)]
        sizes = self._size[: len(cost)]
        small = np.flatnonzero(sizes <= max(max_size, sizes.min()))
        ranked = small[np.argsort(cost[small])[:_RANKED]]
        fatigue = (self._visits[ranked] + 0.6) ** _FATIGUE
        slot = ranked[np.argmin((1 + np.arange(len(ranked))) * fatigue)]
        is_first = self._visits[slot] < 1
        self._visits[slot] += effort
        return self.candidates[slot].node, bool(is_first)

    def best(self, count: int, max_size: float = np.inf) -> list[Candidate]:
        ranked = np.argsort(self._costs())
        return [self.candidates[slot] for slot in ranked[self._size[ranked] <= max_size][:count]]

    @property
    def closest(self) -> Candidate:
        return self.candidates[self._log_error[: len(self.candidates)].argmin()]

    def front(self) -> list[Candidate]:
        return pareto_front(list(self._best_of_size.values()))


def pareto_front(candidates: list[Candidate]) -> list[Candidate]:
    """Those with a lower loss than every smaller one, smallest first. Exact ones are all equal."""
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.size, c.loss)):
        if not front or (front[-1].loss > EXACT_LOSS and candidate.loss < 0.999 * front[-1].loss):
            front.append(candidate)
    return front
