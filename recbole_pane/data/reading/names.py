"""The usual names of columns."""

import re
from functools import lru_cache

# In order of preference, and without case, spaces or punctuation.
_USUAL_NAMES = {
    "user": (
        "userid user uid reviewerid customerid customer memberid member visitorid accountid "
        "clientid client username reviewer users visitor"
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
        "reviewdate ratingdate daterated eventtime eventdate eventtimestamp invoicedate "
        "orderdate purchasedate saledate transactiondate tdat watchedat playedat viewedat"
    ),
    "title": "title movietitle booktitle itemtitle productname itemname name",
}
USUAL_NAMES = {role: names.split() for role, names in _USUAL_NAMES.items()}
_OF_PEOPLE = re.compile("user|client|customer|member|account|mail|buyer|shopper|person|profile")


@lru_cache(maxsize=256)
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


def is_name_of_people(name: str) -> bool:
    """Whether `name` is one such as buyer_no or Email."""
    return bool(_OF_PEOPLE.search(plain(name)))


def is_id_name(name: str) -> bool:
    """Whether `name` is one such as order_id or OrderId."""
    return bool(re.fullmatch(r"(.*[\W_])?(?i:id)|.*[a-z](Id|ID)", name))
