"""Ranking in a job whose users are divided among its workers."""

from dataclasses import replace

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.nn.division import Division
from recbole_pane.ranking.fitting.cases import Validation
from recbole_pane.ranking.item_tables import ItemTables, TermSettings
from recbole_pane.ranking.terms import terms_of


def all_rows(rows: Interactions, division: Division) -> Interactions:
    """Every worker's `rows`, with the users' numbers as they are given."""
    columns = rows.columns().items()
    return Interactions(**{name: division.concatenate(column) for name, column in columns})


def tables_of_all(own: Dataset, settings: TermSettings, division: Division) -> ItemTables:
    """Those of all the workers' rows, of which each keeps only its `own`."""
    if not division.is_divided:
        return ItemTables(own, settings)
    first = division.place(own.n_users).start
    events = all_rows(replace(own.events, users=own.events.users + first), division)
    whole = ItemTables(own.with_events(events, Ids.numbered(division.total(own.n_users))), settings)
    whole.complete(terms_of(whole).values())
    tables = ItemTables(own, settings, whole.state())
    tables.kept.clear()
    return tables


def gathered(own: Validation, division: Division) -> Validation:
    """For all the workers' validation users, numbered anew."""
    scorer = own.scorer
    users = own.held_out.users
    first = division.place(len(users)).start
    n_users = division.total(len(users))

    def of_all(rows: Interactions) -> Interactions:
        positions, places = ItemLists(rows, scorer.n_users).places(users)
        return all_rows(replace(rows[places], users=(positions + first).int()), division)

    data = scorer.data.with_events(of_all(scorer.data.events), Ids.numbered(n_users))
    masked = ItemLists(of_all(own.held_out.masked.rows), n_users)
    return replace(
        own,
        scorer=scorer.gathered(users, data, division),
        held_out=HeldOut.of(of_all(own.held_out.rows), masked),
        events=of_all(own.events),
    )
