"""The reader's options. Python's keywords, the command line and HTTP all take theirs from here."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeAlias, TypedDict, get_args

Column: TypeAlias = str | int
EventRules: TypeAlias = str | Mapping[str, str | tuple[str, float]]
Preset: TypeAlias = Literal["movielens", "amazon", "yelp", "kuairec", "book-crossing"]


class LayoutOptions(TypedDict, total=False):
    """How to read a table. Each option has its type and its help."""

    user: Annotated[Column | None, "the user column: its name, or its position from 1"]
    item: Annotated[Column | None, "the item column"]
    rating: Annotated[Column | None, "the rating column, or none for a log of likes"]
    time: Annotated[Column | None, "the time column, or none"]
    event: Annotated[Column | None, "the column that holds each event's kind, or none"]
    events: Annotated[EventRules | None, "the kinds' meanings, such as buy=like:3,unlike=undo"]
    count: Annotated[Column | None, "a column of plays or quantities that add weight, or none"]
    title: Annotated[Column | None, "the column of titles, in a table of items"]
    preset: Annotated[Preset | None, f"one of {', '.join(get_args(Preset))}"]
    separator: Annotated[str | None, "the text between cells, such as ';', tab or space"]
    header: Annotated[bool | None, "yes or no: whether the first row names the columns"]
    sheet: Annotated[Column | None, "a workbook's sheet: its name, or its position from 1"]
    encoding: Annotated[str | None, "the text's encoding, such as cp1252, if it is not UTF-8"]
    decimal: Annotated[Literal[".", ","] | None, "the decimal mark: a point or a comma"]
    date_format: Annotated[str | None, "the layout of dates, such as %d/%m/%Y"]
    unrated: Annotated[float | Literal["none"] | None, "a number that means not rated, or none"]
    like_threshold: Annotated[float | None, "a number: the lowest rating that is a like"]
    dislike_threshold: Annotated[float | None, "a number: the highest rating that is a dislike"]
    skip_bad_rows: Annotated[bool | None, "a flag: skip and count the rows that cannot be read"]


# The type and the help of each option.
OPTIONS = {name: get_args(declared) for name, declared in LayoutOptions.__annotations__.items()}
ROLES = ("user", "item", "rating", "event", "count", "time", "title")
# These mean nothing for rows that are already split into cells, such as those of JSON.
FILE_OPTIONS = ("separator", "header", "sheet", "encoding", "decimal")
