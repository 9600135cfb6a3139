"""The hint that makes XLA compile a whole CPU loop as one function."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata

Result = TypeVar("Result")

# For `compile`. XLA otherwise stops at 256 bits, even where the processor has more.
COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


def one_kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Run `function` without dispatching each of its steps, which is several times faster.

    The hint is experimental and changes no result. XLA rejects matrix-matrix products,
    cumulative sums, sorts and scatters inside it.
    """
    inner = jax.jit(function)
    # Without the barrier, XLA folds constant arguments into the kernel, and can abort on them.
    return lambda *args: set_xla_metadata(
        inner(*jax.lax.optimization_barrier(args)), xla_cpu_small_call="true", inlineable="false"
    )
