"""How high an item ranks that nobody has rated."""

from typing import ClassVar

from torch import Tensor

from recbole_pane.ranking.item_tables import ItemTables
from recbole_pane.ranking.terms.base import PriorTerm

# The fit draws all weights equally towards their starts, and this one may have far to go.
_SCALE = 5.0


class Unrated(PriorTerm):
    """A constant for an item with no row, whose vectors are only a prediction."""

    name = "unrated"
    start: ClassVar = {"timeless": -0.4, "discover": -0.3, "next": -0.3}
    plain_weight = -0.4
    needs_catalogue = True
    may_be_negative = True

    def table(self, tables: ItemTables) -> Tensor:
        return _SCALE * (tables.row_counts[:, :1] == 0)
