"""The repair of a guess, told as the fewest edits that lead from it to the answer."""

from collections.abc import Sequence

from editsr_jax.answer.choice import Part, as_formula, to_equation
from editsr_jax.answer.records import Equation, Step
from editsr_jax.search.engine import Engine
from editsr_jax.search.objective import Candidate
from editsr_jax.search.refinement import fit, refit, take, to_candidates
from editsr_jax.search.sizes import FULL_FIT
from editsr_jax.trees.alignment import align, edited_subtree
from editsr_jax.trees.node import as_binary, replace, walk
from editsr_jax.trees.packing import pack, unpack

_MOST_STEPS = 12


def repair_steps(
    engine: Engine, part: Part, guesses: Sequence[Candidate], best: Candidate, chosen: Equation
) -> list[Step]:
    """From the nearest guess. Each step takes the needed edit that lowers the error most."""
    if not guesses:
        return []
    table, objective = part
    guess = min(guesses, key=lambda guess: len(align(guess.node, best.node)))
    (guess, *_) = [*refit(engine, objective, table.signed, [guess.node]), guess]
    if not align(guess.node, best.node):
        return [Step("start", None, None, chosen)]
    start = to_equation(guess, part)
    steps, state = [Step("start", None, None, start)] if start else [], as_binary(guess.node)

    for _ in range(_MOST_STEPS):
        edits, subtrees = align(state, best.node), list(walk(state))
        changes = [(*subtrees[e.site], edited_subtree(subtrees[e.site][1], e.patch)) for e in edits]
        options = [replace(state, path, new) for path, _, new in changes]
        trees, loss = fit(engine, objective, pack(options), FULL_FIT)
        k = int(loss.argmin())
        state = unpack(trees.op[k], trees.params[k]) if trees.op[k].any() else as_binary(options[k])
        _, old, new = changes[k]
        edit = edits[k].action.name.lower(), as_formula(old, table), as_formula(new, table)
        if not align(options[k], best.node) or not align(state, best.node):
            return [*steps, Step(*edit, chosen)]
        # A state that is undefined on the data has nothing to show. The next one covers for it.
        for candidate in to_candidates(take(trees, [k]), loss[[k]], table.signed):
            if equation := to_equation(candidate, part):
                steps.append(Step(*edit, equation))
    return [*steps, Step("rewrite", as_formula(state, table), as_formula(best.node, table), chosen)]
