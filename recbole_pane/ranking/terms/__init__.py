"""The terms of PANE-GNN's ranking rule. Nothing outside this folder knows one by name."""

from recbole_pane.ranking.item_tables import ItemTables
from recbole_pane.ranking.terms.base import Term
from recbole_pane.ranking.terms.follows import Follows, Precedes, Together
from recbole_pane.ranking.terms.popularity import LongTrend, Newcomer, Popularity, ShortTrend, Trend
from recbole_pane.ranking.terms.repeats import Demand, Recency, Repeats, Staple
from recbole_pane.ranking.terms.taste import Interest, RecentTaste

TERMS: dict[str, Term] = {}


def register_term(term: type[Term]) -> type[Term]:
    """Give the class `term` a part in the rule of every PANEGNN that is fitted from now on.

    A model file never names code to import, so a program that serves one registers it too.
    """
    TERMS[term.name] = term()
    return term


def terms_of(tables: ItemTables) -> dict[str, Term]:
    """Those that apply to the data behind `tables`."""
    return {name: term for name, term in TERMS.items() if term.applies(tables)}


register_term(Interest)
register_term(RecentTaste)
register_term(Popularity)
register_term(Newcomer)
register_term(ShortTrend)
register_term(Trend)
register_term(LongTrend)
register_term(Follows)
register_term(Precedes)
register_term(Together)
register_term(Repeats)
register_term(Recency)
register_term(Staple)
register_term(Demand)
