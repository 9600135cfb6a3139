"""The user's rules about formulas. Each is an automaton that reads paths from root to variable."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from editsr_jax.rules.automaton import Automaton
from editsr_jax.search.knowledge.paths import Words

States = tuple[int, ...]  # One for each rule.

_MOST_EXPLORED = 5000


class Rule(NamedTuple):
    kind: Literal["forbid", "require", "prefer"]
    text: str
    automaton: Automaton
    nats: float = 0.0  # For `prefer`: the log odds that a formula gains if it has such a path.


class Standing(NamedTuple):
    """What the rules make of a formula. Lower is better."""

    is_forbidden: bool = False
    num_unmet: int = 0
    nats: float = 0.0

    @property
    def is_allowed(self) -> bool:
        return not (self.is_forbidden or self.num_unmet)


def advance(rules: Sequence[Rule], states: States, words: Words) -> States:
    for word in words:
        pairs = zip((rule.automaton for rule in rules), states, strict=True)
        states = tuple(int(a.transitions[state, a.symbol(word)]) for a, state in pairs)
    return states


def any_accepts(rules: Sequence[Rule], states: States) -> bool:
    return any(rule.automaton.accepting[state] for rule, state in zip(rules, states, strict=True))


class Rulebook:
    """`names` are the user's columns, and `operators` the words that a formula may use."""

    def __init__(self, rules: Sequence[Rule], names: Sequence[str], operators: Words) -> None:
        self.rules, self.names, self.operators = rules, names, operators
        self.forbidding = [rule for rule in rules if rule.kind == "forbid"]
        self._matching = lru_cache(maxsize=65536)(self._match)
        self.required = [self.demand(rule) for rule in rules if rule.kind == "require"]
        self.preferred = [path for rule in rules if rule.nats > 0 and (path := self._example(rule))]

    def _match(self, path: Words) -> list[int]:
        return [k for k, rule in enumerate(self.rules) if rule.automaton.accepts(path)]

    def judge(self, paths: Iterable[Words]) -> Standing:
        matched = [self.rules[k] for k in {k for path in paths for k in self._matching(path)}]
        kinds = [rule.kind for rule in matched]
        num_unmet = len(self.required) - kinds.count("require")
        return Standing("forbid" in kinds, num_unmet, -sum(rule.nats for rule in matched))

    @property
    def named_columns(self) -> list[int]:
        """Those that a requirement names and is met by."""
        words = {
            word for rule in self.rules if rule.kind == "require" for word in rule.automaton.words
        }
        return [self.names.index(path[-1]) for path in self.required if path[-1] in words]

    def demand(self, wanted: Rule) -> Words:
        if not (path := self._example(wanted)):
            raise ValueError(
                f"no formula can satisfy {wanted.text}: a path is allowed operators and then one"
                " column, and must match no `forbid` rule"
            )
        return path

    def _example(self, wanted: Rule) -> Words | None:
        """The shortest path that `wanted` matches and nothing forbids."""
        rules = [wanted, *self.forbidding]
        named = {word for rule in rules for word in rule.automaton.words}
        endings = [name for name in self.names if name in named]
        endings.sort(key=lambda name: name not in wanted.automaton.words)
        endings += islice((name for name in self.names if name not in named), 1)
        for operators, states in islice(self._ways_down(rules), _MOST_EXPLORED):
            for name in endings:
                end = advance(rules, states, (name,))
                if any_accepts(rules[:1], end[:1]) and not any_accepts(rules[1:], end[1:]):
                    return (*operators, name)
        return None

    def _ways_down(self, rules: Sequence[Rule]) -> Iterator[tuple[Words, States]]:
        """Breadth first, one run of operators for each combination of states."""
        queue: list[tuple[Words, States]] = [((), (0,) * len(rules))]
        seen = set()
        for operators, states in queue:
            yield operators, states
            for word in self.operators:
                following = advance(rules, states, (word,))
                if (*operators[-1:], word) != ("add", "add") and (word, following) not in seen:
                    seen.add((word, following))
                    queue.append(((*operators, word), following))
