"""Soft rules for formulas, trained on the formulas that a lab has accepted."""

import math
from collections.abc import Sequence

from editsr_jax.rules.extraction import ALWAYS, extract
from editsr_jax.rules.lanes import Example
from editsr_jax.rules.logic import NATS_PER_VOTE, Rule
from editsr_jax.rules.model import Model
from editsr_jax.rules.settings import Training
from editsr_jax.rules.training import train

_BACKGROUND, _ACCEPTED = range(2)
_LEAST_GAIN = 6.0  # About what the luckiest of a few hundred meaningless patterns gains.


def learn_preferences(
    patterns: Sequence[tuple[str, float]],
    accepted: Sequence[Example],
    background: Sequence[Example],
    *,
    max_new: int = 8,
    seed: int = 0,
) -> list[tuple[str, float]]:
    """The given patterns with new weights, and up to `max_new` more; the most preferred first.

    An example is a list of paths, and a path is a list of words. A weight is what a pattern adds to
    the log-odds, in nats, that an example is accepted, if any of the example's paths matches it.
    """
    if not (accepted and background):
        raise ValueError("preferences need accepted formulas, and others to compare them with")
    # A formula with no variable has no path. An empty one stands in, since an example needs one.
    examples = [example or [[]] for example in (*accepted, *background)]
    labels = [_ACCEPTED] * len(accepted) + [_BACKGROUND] * len(background)
    odds = ALWAYS, math.log(len(accepted) / len(background))
    rules = tuple(Rule(_ACCEPTED, text, nats / NATS_PER_VOTE) for text, nats in (odds, *patterns))
    model = train(Model(rules, 2), examples, labels, Training(beta=1, epochs=30, seed=seed))
    learned = {
        r.text: r.weight * NATS_PER_VOTE for r in extract(model, examples, max_new, _LEAST_GAIN)
    }
    del learned[ALWAYS]
    return [*learned.items()]
