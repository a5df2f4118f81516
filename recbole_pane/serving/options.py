"""A request's options, declared once. Python, the command line and HTTP take theirs from here.

`--help` reads this file, so it imports nothing that is slow.
"""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import cache
from inspect import cleandoc
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypedDict, TypeVar, get_args

from recbole_pane.data.reading.options import OPTIONS, LayoutOptions

if TYPE_CHECKING:
    from recbole_pane.data.reading.layout import Table
    from recbole_pane.serving.columns import TitleTable
    from recbole_pane.serving.item_filters import ItemList

Scenario = Literal["discover", "next", "again"]
Unknown = Literal["error", "popular"]
Method = TypeVar("Method", bound=Callable[..., object])

LARGEST_WEIGHT = 1e6  # a larger one would leave float32 no digits for the interest


class Form(Enum):
    """What a value looks like. Each interface has its own way to take each form."""

    SWITCH = auto()
    CHOICE = auto()
    NUMBER = auto()
    RATINGS = auto()
    PAIRS = auto()
    ITEMS = auto()
    TITLES = auto()
    COUNT = auto()
    CONDITIONS = auto()
    QUOTAS = auto()


class Option(NamedTuple):
    """`flag` is its name on the command line, where that is not its keyword."""

    form: Form
    help: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    flag: str | None = None


class RuleOptions(TypedDict, total=False):
    scenario: Annotated[
        Scenario,
        Option(
            Form.CHOICE,
            "What to rank for: discover, the default, is new items for the weeks ahead; next is "
            "what follows the user's latest likes; again is their own items that they will want "
            "again.",
            get_args(Scenario),
        ),
    ]
    novelty: Annotated[
        float | None,
        Option(
            Form.NUMBER,
            "From 0, the most accurate, to 1, which favours the user's own taste over what is "
            "popular.",
            bounds=(0, 1),
        ),
    ]
    gamma: Annotated[
        float | None,
        Option(
            Form.NUMBER,
            "How much a likely dislike lowers a score, in place of the model's own weight.",
            bounds=(0, LARGEST_WEIGHT),
        ),
    ]
    delta: Annotated[
        float | None,
        Option(
            Form.NUMBER,
            "The dislike probability from which an item is filtered, in place of the model's own.",
            bounds=(-LARGEST_WEIGHT, math.inf),
        ),
    ]


class PredictOptions(RuleOptions, LayoutOptions, total=False):
    unknown: Annotated[
        Unknown,
        Option(
            Form.CHOICE,
            "With popular, an unknown user gets what most people like and not an error.",
            get_args(Unknown),
        ),
    ]


class ListOptions(RuleOptions, total=False):
    skip_seen: Annotated[bool, Option(Form.SWITCH, "Leave out items that the user has only seen.")]


class EvaluateOptions(ListOptions, LayoutOptions):
    pass


class HistoryOptions(TypedDict, total=False):
    history: Annotated[
        "Table | None",
        Option(Form.RATINGS, "Ratings or events of new users, or new ones of known users."),
    ]


class TitleOptions(TypedDict, total=False):
    titles: Annotated[
        "TitleTable | None",
        Option(
            Form.TITLES, "The items' ids and titles, in place of the catalogue's.", flag="items"
        ),
    ]


class SimilarOptions(TitleOptions, total=False):
    allow: Annotated[
        "ItemList | None", Option(Form.ITEMS, "The only items to list, for all or for each user.")
    ]
    deny: Annotated[
        "ItemList | None", Option(Form.ITEMS, "Items never to list, for all or for each user.")
    ]
    where: Annotated[
        str | Sequence[str] | None,
        Option(
            Form.CONDITIONS,
            "Conditions on the catalogue, such as genres=Comedy or price<20. All must hold.",
        ),
    ]
    at_most: Annotated[
        Mapping[str, int] | None,
        Option(Form.QUOTAS, "For a catalogue's column, the most items of one value in a list."),
    ]
    new_items: Annotated[
        int | None,
        Option(Form.COUNT, "Places in each list that are kept for the best unrated items."),
    ]


class ExplainOptions(ListOptions, TitleOptions):
    pass


class RecommendOptions(HistoryOptions, SimilarOptions, PredictOptions, ListOptions, total=False):
    candidates: Annotated[
        "ItemList | None", Option(Form.PAIRS, "Users and items: rank only each user's own.")
    ]
    include_rated: Annotated[
        bool, Option(Form.SWITCH, "List rated items too. Disliked ones are filtered, and last.")
    ]
    strict: Annotated[
        bool, Option(Form.SWITCH, "Leave filtered items out, rather than flag them and list last.")
    ]


@cache
def options_of(*declarations: type) -> dict[str, Option]:
    """By keyword, for some of the classes above. The reader's are left out."""
    hints = {name: hint for each in declarations for name, hint in each.__annotations__.items()}
    return {name: get_args(hint)[1] for name, hint in hints.items() if name not in OPTIONS}


def documents(declaration: type) -> Callable[[Method], Method]:
    """Lists the options in a method's docstring, before its argument `options`."""

    def document(method: Method) -> Method:
        entries = [
            textwrap.fill(f"    {name}: {option.help}", 92, subsequent_indent=" " * 8)
            for name, option in options_of(declaration).items()
        ]
        before, marker, after = cleandoc(method.__doc__ or "").partition("    options:")
        method.__doc__ = "\n".join([before.rstrip(), *entries, marker + after])
        return method

    return document
