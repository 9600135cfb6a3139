"""What a search knows so far: its archive, its best formula, and the noise that it faces."""

import math
import random
from collections.abc import Sequence

import numpy as np

from editsr_jax.search.archive import Archive
from editsr_jax.search.engine import Engine
from editsr_jax.search.knowledge.guesses import fit_guess
from editsr_jax.search.knowledge.limits import (
    can_be_stated,
    is_admissible,
    is_expressible,
    standing,
    with_wanted_paths,
)
from editsr_jax.search.knowledge.records import Guess, Limits
from editsr_jax.search.length import full_length
from editsr_jax.search.moves.algebra import first_drafts
from editsr_jax.search.moves.dictionary import SCREENED_ROWS
from editsr_jax.search.noise import fit_noise, gross_errors
from editsr_jax.search.objective import (
    NATS_PER_SIZE,
    Candidate,
    Objective,
    description_length,
    make_objective,
)
from editsr_jax.search.refinement import refit, settle
from editsr_jax.search.residuals import find_neighbours, is_mostly_noise, looks_like_noise
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.sketch import Sketch, first_rows, make_sketch
from editsr_jax.search.table import Table
from editsr_jax.trees.alignment import align
from editsr_jax.trees.node import Node, num_padded_nodes
from editsr_jax.trees.packing import pack

# Tasks without a better answer, for each second of the budget: its size, within these bounds.
_PATIENCE = (10, 30)
_NOISY_ROWS = 1024
_ROWS_PER_SHARPNESS = 30
_RAW_SHARE = 0.4
_UNMET_NATS = 10.0
_PRECISE_LOSS = 1e-9


class SearchState:
    """`guesses` holds each of the user's formulas as fitted, and `repairs` their descendants."""

    def __init__(
        self,
        engine: Engine,
        table: Table,
        limits: Limits = Limits(),  # noqa: B008 (immutable)
        guesses: Sequence[Guess] = (),
        starts: Sequence[Node] = (),
    ) -> None:
        self.engine, self.table, self.limits = engine, table, limits
        self.neighbours = find_neighbours(table)
        self.num_tasks = self.improved_at = 0
        self.leaves_noise = False
        self._next_review = 8
        objective = make_objective(table, SCREENED_ROWS, is_relative=True)
        fitted = [fit_guess(g, engine, table, objective, random.Random(0)) for g in guesses]
        self.guesses = [fits[0] for fits in fitted]
        nodes = first_drafts(table)
        nodes += with_wanted_paths(nodes, table, limits)
        drafts = settle(engine, objective, table.signed, pack([*nodes, *starts]))
        self._restart(objective, drafts, [found for fits in fitted for found in fits])

    def _restart(
        self, objective: Objective, found: list[Candidate], repairs: list[Candidate]
    ) -> None:
        self.objective = objective
        self.archive, self.repairs = Archive(objective.sharpness), Archive(objective.sharpness)
        self.best, self._length = found[0], math.inf
        self.archive.add(self.best, is_admissible=False)  # There is always a parent.
        for candidate in repairs:
            self.repairs.add(candidate)
        self._merge(found + repairs)

    def may_write(self, candidate: Candidate) -> bool:
        return is_expressible(candidate, self.table, self.limits)

    def may_answer(self, candidate: Candidate) -> bool:
        node, table, limits = candidate.node, self.table, self.limits
        is_allowed = can_be_stated(node, table) and standing(node, table, limits).is_allowed
        return is_allowed and is_admissible(node, table.X, table, limits)

    def obeys(self, candidate: Candidate) -> bool:
        return self.may_write(candidate) and self.may_answer(candidate)

    def was_guessed(self, candidate: Candidate) -> bool:
        alike = (
            g for g in self.guesses if num_padded_nodes(g.node) == num_padded_nodes(candidate.node)
        )
        return any(not align(guess.node, candidate.node) for guess in alike)

    def as_described(self, candidate: Candidate) -> Candidate:
        """A shape that the user gave costs nothing to state. Its constants still cost digits."""
        size = 0 if self.was_guessed(candidate) else candidate.size
        return self._as_preferred(candidate._replace(size=size))

    def _as_preferred(self, candidate: Candidate) -> Candidate:
        nats = standing(candidate.node, self.table, self.limits).nats
        return candidate._replace(size=candidate.size + round(nats / NATS_PER_SIZE))

    def _merge(self, candidates: list[Candidate], is_repair: bool = False) -> None:
        # The full comparison is slow, so only those that may win are put to it.
        bar = description_length(self._as_preferred(self.best), self.objective) - 0.01
        for rival in filter(self.may_write, candidates):
            if is_repair:
                self.repairs.add(rival)
            may_answer, rated = self.may_answer(rival), self._as_preferred(rival)
            _, num_unmet, nats = standing(rival.node, self.table, self.limits)
            self.archive.add(rival, may_answer, nats + _UNMET_NATS * num_unmet)
            may_win = self._length == math.inf or description_length(rated, self.objective) < bar
            if may_answer and may_win:
                length = full_length(rated, self.objective, self.table, self.neighbours)
                if length < self._length - 0.5:
                    self.improved_at = self.num_tasks
                    self.leaves_noise = self._leaves_noise(rival.node)
                if length < self._length:
                    self.best, self._length = rival, length

    def _leaves_noise(self, node: Node) -> bool:
        return looks_like_noise(node, self.table, self.objective.weight, self.neighbours)

    def record(self, objective: Objective, found: list[Candidate], is_repair: bool = False) -> None:
        """Take in a task's result. Its losses mean nothing if the objective has changed since."""
        self.num_tasks += 1
        if objective is self.objective:
            self._merge(found, is_repair)
        if not self.is_exact and self.num_tasks >= self._next_review:
            self._next_review = 2 * self.num_tasks
            self._adapt_to_noise()

    def take_in(self, nodes: list[Node]) -> None:
        """Formulas from another search."""
        self._merge(settle(self.engine, self.objective, self.table.signed, pack(nodes)))

    @property
    def is_exact(self) -> bool:
        return self.best.loss <= EXACT_LOSS

    @property
    def is_open_and_precise(self) -> bool:
        """Is the law still wanted, in data so precise that an identity could show?"""
        is_precise = self.objective.sharpness == 1 and not self.leaves_noise
        is_precise = is_precise or self.archive.closest.loss < _PRECISE_LOSS
        return is_precise and not self.best.is_surely_exact

    def is_settled(self, seconds: float) -> bool:
        """Is more work unlikely to change the answer?"""
        idle, best = self.num_tasks - self.improved_at, self.best
        patience = seconds * min(max(best.size, _PATIENCE[0]), _PATIENCE[1])
        is_short = len(self.table.y) >= 6 * best.num_constants
        if self.is_exact:
            if not best.node.children:
                return True
            is_sure = best.is_surely_exact and (is_short or best.size < 25)
            tasks_to_shorten = max(best.size // 4, 2 * best.size - 45)
            return idle >= max(tasks_to_shorten, 0 if is_sure else patience)
        if not is_short or len(self.table.y) < SCREENED_ROWS:
            # Few rows can hide structure: in a tiny residual that has cost many constants,
            # or in a large one.
            if best.loss < 1e-6 and not is_short:
                return False
            patience *= 2 if best.loss > 1e-3 else 1
        return self.leaves_noise and idle >= max(patience, self.improved_at) and self._is_at_floor()

    def _is_at_floor(self) -> bool:
        """No formula with rows to spare could go far below real noise."""
        most = 2 * self.objective.num_rows // 3
        losses = (c.loss for c in self.archive.front() if c.num_constants <= most)
        return min(losses, default=1) > 0.01 * self.best.loss

    def refit(self, objective: Objective, nodes: list[Node]) -> list[Candidate]:
        return refit(self.engine, objective, self.table.signed, nodes)

    def likeliest_objective(self, num_rows: int) -> tuple[Objective, Node]:
        nodes = [self.best.node, *(c.node for c in self.archive.best(3))]
        return fit_noise(self.engine, self.table, self.neighbours, nodes, num_rows)

    def _adapt_to_noise(self) -> None:
        """Once mostly noise is left, search on more rows, weighted as that noise requires."""
        new, node = self.likeliest_objective(_NOISY_ROWS)
        if any(is_mostly_noise(n, self.table, self.neighbours) for n in (node, self.best.node)):
            new = new._replace(sharpness=max(new.num_rows / _ROWS_PER_SHARPNESS, 1))
        else:
            is_sound = ~gross_errors(node, self.table, new)
            new = make_objective(self.table, SCREENED_ROWS, True, is_sound)
        old = self.objective
        is_alike = len(new.weight) == len(old.weight) and new.sharpness == old.sharpness
        if is_alike and np.allclose(new.weight, old.weight, rtol=0.3, atol=0):
            return
        if candidates := self.refit(new, [node, *self.finalists(48)]):
            repairs = self.refit(new, [c.node for c in self.guesses + self.repairs.best(16)])
            self._restart(new, candidates, repairs or candidates)

    def sketch(self, rng: random.Random) -> Sketch:
        if len(self.objective.weight) <= SCREENED_ROWS:
            return Sketch(self.table, self.objective)
        # What passes for noise may be a sharp feature, which smoothing would hide.
        if self.is_exact or (not self.leaves_noise and rng.random() < _RAW_SHARE):
            return first_rows(self.table, self.objective)
        good = [candidate.node for candidate in self.archive.best(30)]
        return make_sketch(self.table, self.objective, rng.choices(good, k=6), rng)

    def finalists(self, num_runners_up: int) -> list[Node]:
        front = [c for c in self.archive.front() if c.size <= 2 * self.best.size + 12]
        candidates = [self.best, *self.guesses, *front, *self.archive.best(num_runners_up)]
        return list(dict.fromkeys(candidate.node for candidate in candidates))
