import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import assert_valid, formulas, pack_one, recursive_end

from editsr_jax.trees.alignment import LEFT, RIGHT, SELF, align, edited_subtree
from editsr_jax.trees.edits import MAX_PATCH, Action, action_mask, apply_edit, patch_mask
from editsr_jax.trees.grammar import draft_mask
from editsr_jax.trees.node import add, as_binary, call, leaf, mul, replace, walk
from editsr_jax.trees.operators import FUNCTIONS, NUM_TOKENS, Op
from editsr_jax.trees.packing import unpack
from editsr_jax.trees.padded import NUM_SLOTS, Tree, subtree_end

pytestmark = pytest.mark.usefixtures("float64")

action_mask, patch_mask, apply_edit, draft_mask, subtree_end = map(
    jax.jit, (action_mask, patch_mask, apply_edit, draft_mask, subtree_end)
)
seeds = st.integers(0, 2**32 - 1)
a, b, c = leaf(1.0, [1]), leaf(1.0, [0, 1]), leaf(1.0, [0, 0, 1])


def write_at_random(mask_fn, length, rng):
    written = np.zeros(length, np.int32)
    for position in range(length):
        written[position] = rng.choice(np.flatnonzero(mask_fn(written)))
    return written


def edit_by_recursion(root, site, patch):
    path, old = list(walk(root))[site]
    return replace(root, path, edited_subtree(old, patch))


def unordered(node):
    """Equal for formulas that differ only in coefficients, order and grouping."""
    children = []
    for child in map(unordered, node.children):
        is_nested = node.op in (Op.ADD, Op.MUL) and child[0] == node.op
        children += child[3] if is_nested else [child]
    return node.op, node.powers, node.value if node.op == Op.POWER else 0, tuple(sorted(children))


def with_simple_exponents(node):
    children = tuple(map(with_simple_exponents, node.children))
    value, *powers = (round(number * 12) / 12 for number in (node.value, *node.powers))
    return node._replace(children=children, value=value, powers=tuple(powers))


@given(formulas())
def test_subtree_end_agrees_with_recursion(node):
    ops = pack_one(node).op
    for root in np.flatnonzero(ops):
        assert subtree_end(ops, root) == recursive_end(ops, root)


@given(st.integers(1, 20), seeds)
def test_any_masked_draft_is_a_tree_within_its_budget(budget, seed):
    ops = write_at_random(lambda w: draft_mask(w, budget), 20, np.random.default_rng(seed))
    assert_valid(ops)
    assert np.count_nonzero(ops) <= budget


@pytest.mark.parametrize("capacity", [12, 32])
@settings(max_examples=20)
@given(node=formulas(12), seed=seeds)
def test_any_masked_edits_leave_the_valid_tree_that_recursion_gives(capacity, node, seed):
    rng, tree, expected = np.random.default_rng(seed), pack_one(node, capacity), as_binary(node)
    for _ in range(25):
        site, action = rng.choice(np.argwhere(action_mask(tree)))
        ops = write_at_random(lambda w: patch_mask(tree, site, action, w), MAX_PATCH, rng)  # noqa: B023
        patch = Tree(ops, rng.normal(size=(MAX_PATCH, NUM_SLOTS)))
        tree = apply_edit(tree, site, patch)
        expected = edit_by_recursion(expected, site, unpack(*patch))
        assert_valid(tree.op)
        assert unpack(*map(np.asarray, tree)) == expected


@settings(max_examples=150)
@given(formulas(14), formulas(14, [op for op in FUNCTIONS if op < NUM_TOKENS]))
def test_alignment_reaches_the_target_by_edits_that_the_masks_allow(state, target):
    state, target = with_simple_exponents(state), with_simple_exponents(target)
    tree, rng = pack_one(state, 64), np.random.default_rng(0)
    for _ in range(40):
        edits = align(unpack(*map(np.asarray, tree)), target)
        if not edits:
            break
        site, action, patch = edits[rng.integers(len(edits))]
        patch = pack_one(patch, MAX_PATCH)
        assert action_mask(tree)[site, action]
        for position, token in enumerate(patch.op):
            before = np.where(np.arange(MAX_PATCH) < position, patch.op, 0)
            assert patch_mask(tree, site, action, before)[token]
        tree = apply_edit(tree, site, patch)
    assert unordered(unpack(*map(np.asarray, tree))) == unordered(target)


@pytest.mark.parametrize(
    ("state", "target", "expected"),
    [
        (add(a, add(b, c)), add(c, b, a), []),
        (call(Op.SIN, a), call(Op.COS, a), [(0, Action.REPLACE, call(Op.COS, LEFT))]),
        (leaf(1.0, [0.93]), a, []),  # The fitter will move it.
        (leaf(1.0, [-0.93]), a, [(0, Action.REPLACE, a)]),
        (add(a, b), b, [(0, Action.DELETE, RIGHT)]),
        (mul(a, b), call(Op.LOG, mul(b, a)), [(0, Action.INSERT, call(Op.LOG, SELF))]),
        (add(a, b), add(b, c, a), [(0, Action.INSERT, add(SELF, c))]),
        (add(a, b), call(Op.EXP, c), [(0, Action.REWRITE, call(Op.EXP, c))]),
    ],
)
def test_alignment_finds_the_single_edit(state, target, expected):
    assert align(state, target) == expected
