"""Random formulas, and slow, obvious versions of what the array code does."""

import numpy as np
from hypothesis import strategies as st

from editsr_jax.trees.node import add, call, leaf, mul, power, prefix_order
from editsr_jax.trees.operators import ARITY, FUNCTIONS, OPERATORS, Op
from editsr_jax.trees.packing import pack
from editsr_jax.trees.padded import MAX_NODES, Tree

COLUMNS = 3
SIGNED = (False, False, True, *[False] * 7)

coefficients = st.builds(lambda c, s: c * s, st.floats(0.3, 2.0), st.sampled_from([1, 1, -1]))
exponents = st.sampled_from([0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 1 / 3, 0.71])
whole_exponents = st.sampled_from([0.0, 0.0, 1.0, -1.0, 2.0])
leaves = st.builds(leaf, coefficients, st.tuples(exponents, exponents, whole_exponents))


def formulas(max_nodes=MAX_NODES, functions=FUNCTIONS):
    def grow(inner):
        several = st.lists(inner, min_size=2, max_size=3)
        outer_exponents = st.sampled_from([-1.0, 2.0, 0.5, -0.5, -2.0, 3.0, 1.37])
        return st.one_of(
            several.map(lambda terms: add(*terms)),
            several.map(lambda factors: mul(*factors)),
            st.builds(power, inner, outer_exponents),
            st.builds(call, st.sampled_from(functions), inner),
        )

    trees = st.recursive(leaves, grow, max_leaves=8)
    return trees.filter(lambda node: len(prefix_order(node)) <= max_nodes)


def table(num_rows=64, seed=0):
    """Two positive columns and a signed one."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.4, 1.6, (num_rows, COLUMNS))
    X[:, 2] *= rng.choice([-1, 1], num_rows)
    return X


def pack_one(node, capacity=MAX_NODES):
    trees = pack([node], capacity)
    return Tree(trees.op[0], trees.params[0])


def recursive_end(ops, root):
    assert ops[root] == Op.LEAF or ops[root] in OPERATORS
    end = root + 1
    for _ in range(ARITY[ops[root]]):
        end = recursive_end(ops, end)
    return end


def assert_valid(ops):
    ops = np.asarray(ops)
    assert not ops[recursive_end(ops, 0) :].any()
