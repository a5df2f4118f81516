"""How high an item ranks that nobody has rated."""

from typing import ClassVar

from torch import Tensor

from recbole_pane.ranking.item_tables import ItemTables
from recbole_pane.ranking.terms.base import PriorTerm


class Unrated(PriorTerm):
    """1 for an item with no row, whose vectors are only a prediction."""

    name = "unrated"
    start: ClassVar = {"timeless": -2.0, "discover": -1.0, "next": -1.0}
    plain_weight = -2.0
    needs_catalogue = True
    may_be_negative = True

    def table(self, tables: ItemTables) -> Tensor:
        return (tables.row_counts[:, :1] == 0).float()
