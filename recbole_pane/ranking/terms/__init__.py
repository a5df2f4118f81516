"""The terms of PANE-GNN's ranking rule. Nothing outside this folder knows one by name."""

from dataclasses import replace

from recbole_pane.ranking.item_tables import ItemTables
from recbole_pane.ranking.rule import Rule, Weights
from recbole_pane.ranking.terms.alike import Alike
from recbole_pane.ranking.terms.base import Term
from recbole_pane.ranking.terms.follows import Follows, Precedes, Together
from recbole_pane.ranking.terms.popularity import LongTrend, Newcomer, Popularity, ShortTrend, Trend
from recbole_pane.ranking.terms.repeats import Demand, Recency, Repeats, Staple
from recbole_pane.ranking.terms.taste import Interest, RecentTaste
from recbole_pane.ranking.terms.unrated import Unrated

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


def with_catalogue_terms(rule: Rule, fixed: Weights) -> Rule:
    """`rule`, with the `fixed` or else the starting weight of each such term that it lacks."""
    terms = [term for term in TERMS.values() if term.needs_catalogue]

    def completed(scenario: str, weights: Weights) -> Weights:
        new = (term for term in terms if term.name not in weights)
        return {**weights, **{t.name: fixed.get(t.name, t.start.get(scenario, 0.0)) for t in new}}

    scenarios = {
        name: {**own, "weights": completed(name, own["weights"])}
        for name, own in rule.scenarios.items()
    }
    return replace(rule, weights=completed("timeless", rule.weights), scenarios=scenarios)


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
register_term(Alike)
register_term(Unrated)
register_term(Repeats)
register_term(Recency)
register_term(Staple)
register_term(Demand)
