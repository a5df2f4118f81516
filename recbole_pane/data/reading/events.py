"""What words mean: as ratings, and as the kinds of event in a log."""

import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from recbole_pane.data.reading.names import plain
from recbole_pane.data.reading.options import EventRules
from recbole_pane.data.signs import DISLIKE, LIKE, RETURN, SEEN, UNDO
from recbole_pane.errors import PaneError, suggestion

IGNORED = 0
# Where a row's 0/1 columns give it several meanings, the first of these stands.
SIGN_OF_MEANING = {
    "undo": UNDO,
    "dislike": DISLIKE,
    "return": RETURN,
    "like": LIKE,
    "seen": SEEN,
    "ignore": IGNORED,
}
_RATING_OF_MEANING = {"like": 1.0, "seen": 0.0, "dislike": -1.0}
_RATING_WORDS = {
    "like": "like liked love up thumbsup upvote positive good yes true 👍",
    "seen": "neutral meh",
    "dislike": "dislike disliked hate down thumbsdown downvote negative bad no false 👎",
}
_EVENT_WORDS = {
    "like": (
        "purchase purchased buy bought order transaction addtocart cart favorite favourite fav "
        "save wishlist bookmark play listen watch"
    ),
    "seen": "view viewed pageview pv detailview click clicked impression seen open visit",
    "dislike": "hide hidden notinterested block dismiss",
    "return": "skip skipped return returned refund refunded",
    "undo": (
        "undo unlike unliked undislike unhide unblock unsave unfavorite unfavourite unbookmark "
        "removefromcart removefromwishlist"
    ),
}
_MOST_LISTED = 20
_LARGEST_WEIGHT = 1e6


def _by_word(words: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, listed in words.items() for word in listed.split()}


_MEANING_OF_RATING = _by_word(_RATING_WORDS)
_MEANING_OF_EVENT = _MEANING_OF_RATING | _by_word(_EVENT_WORDS)


@dataclass(frozen=True)
class EventRule:
    """What one kind of event means (a key of SIGN_OF_MEANING), and what each one weighs."""

    meaning: str
    weight: float = 1.0

    def __str__(self) -> str:
        return self.meaning if self.weight == 1 else f"{self.meaning}:{self.weight:.15g}"


def word_value(cell: str) -> float | None:
    """1, 0 or −1 if `cell` is a rating in words, such as like, neutral or dislike."""
    return _RATING_OF_MEANING.get(_MEANING_OF_RATING.get(plain(cell), ""))


def is_usual_event(cell: str) -> bool:
    """Whether `cell` is a kind of event that has a default meaning."""
    return plain(cell) in _MEANING_OF_EVENT


def parse_events(given: EventRules) -> dict[str, EventRule]:
    """The rule of each kind in `given`, a mapping or text such as "buy=like:3,view=seen"."""
    entries: list[tuple[object, object]]
    if isinstance(given, str):
        entries = [entry.rpartition("=")[::2] for entry in given.split(",") if entry.strip()]
    elif isinstance(given, Mapping):
        entries = list(given.items())
    else:
        entries = [("", given)]
    rules: dict[str, EventRule] = {}
    for kind, meaning in entries:
        name = str(kind).strip()
        rule = _parse_rule(meaning)
        if not name or rule is None:
            raise PaneError(
                f"--events has {reprlib.repr(meaning)} for {name!r}. Each kind must be like, "
                "dislike, return, undo, seen or ignore, perhaps with a positive weight, as in "
                "--events=purchase=like:3,view=seen."
            )
        if rules.setdefault(name, rule) != rule:
            raise PaneError(f"--events gives {name!r} two meanings.")
    return rules


def _parse_rule(given: object) -> EventRule | None:
    if isinstance(given, tuple | list):
        given = ":".join(map(str, given))
    meaning, _, weight = str(given).lower().partition(":")
    with suppress(ValueError):
        rule = EventRule(meaning.strip(), float(weight or 1))
        if rule.meaning in SIGN_OF_MEANING and 0 < rule.weight <= _LARGEST_WEIGHT:
            return rule
    return None


def joint_rule(rules: list[EventRule]) -> EventRule:
    """What a row means to which all of `rules` apply. With none, it was only seen."""
    for meaning in SIGN_OF_MEANING:
        weights = [rule.weight for rule in rules if rule.meaning == meaning != "ignore"]
        if weights:
            return EventRule(meaning, sum(weights))
    return EventRule("seen")


def _key(kind: str) -> str:
    # A sign or a point matters in a code such as -1.
    return plain(kind) if any(map(str.isalpha, kind)) else kind


def rules_of_kinds(
    label: str,
    counts: dict[str, int],
    given: dict[str, EventRule],
    remembered: dict[str, EventRule],
    other_advice: Callable[[], str],
) -> dict[str, EventRule]:
    """The rule of each kind of event in a log.

    Args:
        label: The log's name, for messages.
        counts: How often each kind occurs.
        given: The user's rules.
        remembered: A model's rules, which come after the user's and before the defaults.
        other_advice: Gives what else to try, if a kind is unknown.
    """
    usual = {word: EventRule(meaning) for word, meaning in _MEANING_OF_EVENT.items()}
    stated = {_key(kind): rule for kind, rule in given.items()}
    known = usual | {_key(kind): rule for kind, rule in remembered.items()} | stated
    unknown = [kind for kind in counts if _key(kind) not in known]
    if unknown:
        commonest = sorted(counts, key=lambda kind: (_key(kind) in known, -counts[kind]))
        listed = ", ".join(f"{kind[:60]!r} ({counts[kind]:,})" for kind in commonest[:_MOST_LISTED])
        raise PaneError(
            f"{label} has events of an unknown kind, such as {commonest[0][:60]!r}. Of "
            f"{len(counts):,} in all: {listed}. Say whether each unknown one is like, dislike, "
            "return, undo, seen or ignore, as in --events=share=ignore. "
            f"{other_advice()}"
        )
    present = set(map(_key, counts))
    unstated = [kind for kind in counts if _key(kind) not in stated]
    for kind in given:
        is_stray = _key(kind) not in present and not is_usual_event(kind)
        if is_stray and suggestion(kind, unstated):
            raise PaneError(
                f"--events names {kind!r}, which {label} lacks.{suggestion(kind, unstated)}"
            )
    return {kind: given.get(kind, known[_key(kind)]) for kind in counts}
