"""The usual names of columns, and the look of the cells beneath them."""

import re

# In order of preference, and without case, spaces or punctuation.
_USUAL_NAMES = {
    "user": (
        "userid user uid reviewerid customerid customer memberid member visitorid accountid "
        "username reviewer users visitor"
    ),
    "item": (
        "itemid item iid movieid movie productid product parentasin asin businessid business "
        "videoid video bookid isbn book songid song trackid track animeid gameid game articleid "
        "recipeid sku artistid artist filmid film items title"
    ),
    "rating": (
        "rating ratings myrating yourrating userrating overall stars star starrating bookrating "
        "watchratio score rate feedback liked like vote label preference sentiment"
    ),
    "event": (
        "event eventtype eventname action actiontype behavior behaviour behaviortype "
        "behaviourtype interaction interactiontype activity"
    ),
    "count": "count plays playcount listens listencount quantity qty clicks purchases minutes",
    "time": (
        "timestamp unixreviewtime datetime date time ts ratedat updatedat modifiedat createdat "
        "reviewdate ratingdate daterated eventtime eventdate eventtimestamp"
    ),
    "title": "title movietitle booktitle itemtitle productname itemname name",
}
USUAL_NAMES = {role: names.split() for role, names in _USUAL_NAMES.items()}

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[ -][A-Za-z]{3,9},?[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_LARGE_NUMBER = re.compile(r"\d{8,19}([.,]\d+)?|\d[.,]\d+[eE]\+?(0?[89]|1\d)")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")


def plain(name: str) -> str:
    """`name` without case, spaces, punctuation or RecBole's type. One of only marks stays."""
    return re.sub(r":(token|float)\w*$|[\W_]", "", name.casefold()) or name


def roles_of(name: str) -> set[str]:
    """The roles for which `name` is a usual one."""
    bare = plain(name)
    return {role for role, names in USUAL_NAMES.items() if bare in names}


def is_index_name(name: str) -> bool:
    """Whether `name` is one that a frame's saved index gets."""
    return plain(name) in ("", "index", "unnamed0", "indexlevel0")


def is_number(cell: str) -> bool:
    """Whether `cell` looks like a number."""
    return bool(_NUMBER.fullmatch(cell))


def are_times(cells: list[str]) -> bool:
    """Whether most of `cells` look like dates, or like numbers too large to be ratings."""
    matches = sum(bool(_DATE.match(cell) or _LARGE_NUMBER.fullmatch(cell)) for cell in cells)
    return 2 * matches > len(cells)


def are_clock_times(cells: list[str]) -> bool:
    """Whether most of `cells` are times of day with no date."""
    return 2 * sum(bool(_CLOCK.fullmatch(cell)) for cell in cells) > len(cells)
