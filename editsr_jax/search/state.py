"""What a search knows so far: its archive, its best formula, and the noise that it faces."""

import math

from editsr_jax.fitting.rows import MAX_ROWS
from editsr_jax.search.algebra import first_drafts
from editsr_jax.search.answer import Answer, choose, full_length, make_answer
from editsr_jax.search.archive import Archive, pareto_front
from editsr_jax.search.dictionary import SCREENED_ROWS
from editsr_jax.search.engine import Engine
from editsr_jax.search.objective import Candidate, Objective, description_length, make_objective
from editsr_jax.search.refinement import refit, settle
from editsr_jax.search.residuals import find_neighbours, looks_like_noise
from editsr_jax.search.sizes import EXACT_LOSS
from editsr_jax.search.table import Table
from editsr_jax.trees.node import Node, pack

# Tasks without a better answer, for each second of `max_time`: its size, within these bounds.
_PATIENCE = (10, 30)
_RELATIVE_NATS = 2.0  # Errors are taken as absolute unless the data says otherwise.
_NOISY_ROWS = 512
_REVIEWED_ROWS = 1024


class SearchState:
    def __init__(self, engine: Engine, table: Table) -> None:
        self.engine, self.table = engine, table
        self.neighbours = find_neighbours(table)
        self.num_tasks = self.improved_at = 0
        self.leaves_noise = False
        self._next_review = 16
        objective = make_objective(table, SCREENED_ROWS, is_relative=True)
        self._restart(objective, settle(engine, objective, table.signed, pack(first_drafts(table))))

    def _restart(self, objective: Objective, candidates: list[Candidate]) -> None:
        self.objective, self.archive = objective, Archive()
        self.best, self._length = candidates[0], math.inf
        self._merge(candidates)

    def _merge(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            self.archive.add(candidate)
        # The full comparison is slow, so only those that may win are put to it.
        bar = description_length(self.best, self.objective) + (self._length == math.inf) - 0.01
        for rival in candidates:
            if description_length(rival, self.objective) < bar:
                length = full_length(rival, self.objective, self.table, self.neighbours)
                if length < self._length - 0.5:
                    self.improved_at = self.num_tasks
                    self.leaves_noise = looks_like_noise(rival.node, self.table, self.neighbours)
                if length < self._length:
                    self.best, self._length = rival, length

    def record(self, objective: Objective, candidates: list[Candidate]) -> None:
        """Take in a task's result. Its losses mean nothing if the objective has changed since."""
        self.num_tasks += 1
        if objective is self.objective:
            self._merge(candidates)
        if not self.is_exact and self.num_tasks >= self._next_review:
            self._next_review = 2 * self.num_tasks
            self._adapt_to_noise()

    @property
    def is_exact(self) -> bool:
        return self.best.loss <= EXACT_LOSS

    def is_settled(self, max_time: float) -> bool:
        """Is more work unlikely to change the answer?"""
        idle, best = self.num_tasks - self.improved_at, self.best
        patience = max_time * min(max(best.size, _PATIENCE[0]), _PATIENCE[1])
        is_short = len(self.table.y) >= 6 * best.num_constants
        if self.is_exact:
            if not best.node.children:
                return True
            # A long series can come within EXACT_LOSS too, but seldom within rounding error.
            is_sure = best.size < 25 or (is_short and best.loss < 1e-4 * EXACT_LOSS)
            tasks_to_shorten = max(best.size // 4, 2 * best.size - 45)
            return idle >= max(tasks_to_shorten, 0 if is_sure else patience)
        if not is_short or len(self.table.y) < SCREENED_ROWS:
            # Few rows can hide structure: in a tiny residual that has cost many constants,
            # or in a large one.
            if best.loss < 1e-6 and not is_short:
                return False
            patience *= 2 if best.loss > 1e-3 else 1
        return self.leaves_noise and idle >= max(patience, self.improved_at)

    def _refit(self, objective: Objective, nodes: list[Node]) -> list[Candidate]:
        return refit(self.engine, objective, self.table.signed, nodes)

    def _likelier_objective(self, num_rows: int) -> tuple[Objective, Node]:
        """Absolute or relative errors, whichever describes the best formula's residuals better;
        and that formula as fitted under them."""
        options = []
        for is_relative in (False, True):
            objective = make_objective(self.table, num_rows, is_relative)
            fits = self._refit(objective, [self.best.node])
            length = description_length(fits[0], objective) if fits else math.inf
            node = fits[0].node if fits else self.best.node
            options.append((length + _RELATIVE_NATS * is_relative, objective, node))
        return min(options, key=lambda option: option[0])[1:]

    def _adapt_to_noise(self) -> None:
        """Once only noise is left, search on more rows, weighted as that noise requires."""
        old, (new, node) = self.objective, self._likelier_objective(_NOISY_ROWS)
        if (new.is_relative, len(new.weight)) == (old.is_relative, len(old.weight)):
            return
        is_noise = looks_like_noise(node, self.table, self.neighbours)
        if is_noise and (candidates := self._refit(new, self._finalists(48))):
            self._restart(new, candidates)

    def _finalists(self, num_runners_up: int) -> list[Node]:
        front = [c for c in self.archive.front() if c.size <= 2 * self.best.size + 12]
        candidates = [self.best, *front, *self.archive.best(num_runners_up)]
        return list(dict.fromkeys(candidate.node for candidate in candidates))

    def finish(self) -> Answer:
        """Refit the front on more rows, and choose the answer."""
        if self.is_exact:
            objective = make_objective(self.table, _REVIEWED_ROWS, is_relative=True)
            front = pareto_front(self._refit(objective, self._finalists(0)))
        else:
            objective, _ = self._likelier_objective(_REVIEWED_ROWS)
            trees = pack(self._finalists(8))
            front = pareto_front(settle(self.engine, objective, self.table.signed, trees))
        if len(self.table.y) > _REVIEWED_ROWS:
            objective = make_objective(self.table, MAX_ROWS, objective.is_relative)
            front = pareto_front(self._refit(objective, [c.node for c in front]))
        best, chosen = choose(front, objective, self.table, self.neighbours)
        others = [candidate for candidate in front if candidate is not best]
        if objective.is_relative:  # The front that users see goes by plain RMSE.
            absolute = make_objective(self.table, _REVIEWED_ROWS, is_relative=False)
            others = pareto_front(self._refit(absolute, [c.node for c in others]))
        return make_answer(best, chosen, others, objective, self.table)
