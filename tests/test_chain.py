"""The chain under a scripted Tagger and Editor, with the real masks, edits and fitter."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from strategies import assert_valid, table

from editsr_jax.fitting.fitter import NO_SNAPPING, fit_trees
from editsr_jax.fitting.rows import to_rows
from editsr_jax.search.chain import choose_edits, rectify
from editsr_jax.search.knowledge.masks import no_masks
from editsr_jax.search.sizes import FULL_FIT
from editsr_jax.trees.alignment import LEFT, SELF
from editsr_jax.trees.edits import MAX_PATCH, Action
from editsr_jax.trees.interpret import evaluate
from editsr_jax.trees.node import add, call, leaf, mul
from editsr_jax.trees.operators import Op
from editsr_jax.trees.packing import pack, unpack
from editsr_jax.trees.padded import Tree

pytestmark = pytest.mark.usefixtures("float64")

NO_MASKS = jax.tree.map(jnp.asarray, no_masks())
X = table()
Y = 2 * X[:, 0] * np.exp(-0.8 * X[:, 1]) + 0.5 * X[:, 2]
DRAFT = mul(leaf(1.0, [1]), call(Op.TANH, leaf(-1.0, [0, 1])))


def tag(trees):
    """Replace a tanh if there is one, and otherwise insert at the root."""
    logits = jnp.zeros((*trees.op.shape, len(Action))).at[..., Action.KEEP].set(5.0)
    logits = logits.at[..., Action.REPLACE].set(9.0 * (trees.op == Op.TANH))
    return SimpleNamespace(logits=logits.at[:, 0, Action.INSERT].set(4.0))


def edit(key, tags, site, action, mask_fn):
    patches = pack([call(Op.EXP, LEFT), add(SELF, leaf(1.0, [0, 0, 1]))], MAX_PATCH)
    return jax.tree.map(lambda x: jnp.asarray(x)[(action == Action.INSERT) * 1], patches)


def fit(trees):
    rows = jax.device_put(to_rows(X, Y, np.ones(len(Y))))
    result = fit_trees(trees, jnp.full(len(trees.op), NO_SNAPPING), rows, FULL_FIT)
    return Tree(trees.op, result.params), result.loss


def run_chain(trees, max_edits):
    scripted = {"tag_fn": tag, "edit_fn": edit, "fit_fn": fit}
    limits = {"max_edits": max_edits, "exact_loss": 1e-22}
    return rectify(jax.random.key(0), trees, jnp.zeros(1), NO_MASKS, **scripted, **limits)


def test_the_chain_repairs_a_draft_and_stops_once_it_is_exact():
    chain = jax.device_get(jax.jit(run_chain, static_argnums=1)(pack([DRAFT]), 5))
    assert chain.num_edits == 2
    assert chain.action[:2, 0].tolist() == [Action.REPLACE, Action.INSERT]
    assert chain.site[:2, 0].tolist() == [2, 0]
    assert chain.loss[0, 0] > 1e-3 and np.isinf(chain.loss[2:]).all()
    assert_valid(chain.trees.op[1, 0])
    repaired = unpack(chain.trees.op[1, 0], chain.trees.params[1, 0])
    np.testing.assert_allclose(evaluate(repaired, X), Y, atol=1e-10)


def test_the_chain_is_one_while_loop_that_stops_at_its_limit():
    program = jax.make_jaxpr(run_chain, static_argnums=1)(pack([DRAFT]), 1)
    assert [equation.primitive.name for equation in program.eqns].count("while") == 1
    chain = run_chain(pack([DRAFT]), 1)
    assert chain.num_edits == 1 and chain.loss.min() > 1e-3


def test_each_tree_goes_on_from_the_best_of_its_branches():
    def edit_in_turn(key, tags, site, action, mask_fn):
        terms = [leaf(1.0, [0, -3]), leaf(1.0, [0, 0, 1]), leaf(1.0, [0, 0, 2])] * 2
        return pack([add(SELF, term) for term in terms], MAX_PATCH)

    trees = pack([mul(leaf(1.0, [1]), call(Op.EXP, leaf(-1.0, [0, 1]))), leaf(1.0, [1, -1])])
    scripted = {"tag_fn": tag, "edit_fn": edit_in_turn, "fit_fn": fit, "exact_loss": -1.0}
    chain = jax.device_get(
        rectify(jax.random.key(0), trees, jnp.zeros(6), NO_MASKS, **scripted, max_edits=2)
    )
    assert chain.loss[0].argmin() == 1 and chain.loss[0, 3:].argmin() == 1
    for op, params in zip(chain.trees.op[1], chain.trees.params[1], strict=True):
        assert unpack(op, params).children[0].children[1].powers[:3] == (0, 0, 1)


def test_neither_keep_nor_a_masked_edit_is_chosen():
    logits = jnp.array([[[9.0, 0, 0, 0, 0], [0, 2, 8, 0, 0]]])
    allowed = jnp.ones_like(logits, bool).at[0, 1, Action.DELETE].set(False)
    site, action = choose_edits(logits, allowed)
    assert (site[0], action[0]) == (1, Action.REPLACE)
