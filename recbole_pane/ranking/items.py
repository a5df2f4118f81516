"""The items' side of PANE-GNN's ranking, which trained and new users share."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.nn.pane.ordinal import Levels
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking.features.regression import with_features
from recbole_pane.ranking.item_tables import ItemTables, TermSettings
from recbole_pane.ranking.neighbours import Neighbours
from recbole_pane.ranking.terms.alike import Alike

if TYPE_CHECKING:
    from recbole_pane.ranking.folding import FoldedTerms

# The disinterest of every item, to a model that has never met a dislike.
_UNINFORMED_DISINTEREST = -2.0


@dataclass(frozen=True)
class Losses:
    """The model's settings of these names; properties/PANEGNN.yaml says what each one does."""

    interest_loss: str
    disinterest_loss: str
    dislike_weight: float
    seen_weight: float
    saturation: float
    disinterest_reg: float
    n_negatives: int
    feedback_factor: float
    reg_weight: float
    train_batch_size: int | None


@dataclass
class Items:
    """All that it takes to rank for a history.

    Attributes:
        vectors: The items'.
        tables: What the training rows say of the items.
        losses: What a new user's vectors minimise.
        levels: Of the ratings' scale.
        radius: The length of a user's interest vector.
        trained: Where `vectors` draw on a catalogue's features, what training alone gave.
        found_neighbours: `neighbours`, once they have been sought.
    """

    vectors: Vectors
    tables: ItemTables
    losses: Losses
    levels: Levels
    radius: Tensor
    trained: Vectors | None = None
    found_neighbours: Neighbours | None = None

    def __post_init__(self) -> None:
        self.folded: dict[tuple[str, ...], FoldedTerms] = {}

    def state(self) -> dict[str, Any]:
        neighbours = self.found_neighbours
        trained = self.trained
        return {
            "trained": None if trained is None else [trained.interest, trained.disinterest],
            "items": [self.vectors.interest, self.vectors.disinterest],
            "losses": asdict(self.losses),
            "levels": asdict(self.levels),
            "neighbours": neighbours and [neighbours.items, neighbours.weights],
            "term_settings": asdict(self.tables.settings),
            "tables": self.tables.state(),
        }

    @classmethod
    def from_state(cls, data: Dataset, state: Mapping[str, Any], radius: Tensor) -> Self:
        trained = state.get("trained")
        return cls(
            Vectors(*state["items"]),
            ItemTables(
                data if trained else data.without_catalogue(),
                TermSettings(**state["term_settings"]),
                state["tables"],
            ),
            Losses(**state["losses"]),
            Levels(**state["levels"]),
            radius,
            Vectors(*trained) if trained else None,
            Neighbours(*state["neighbours"]) if state["neighbours"] else None,
        )

    def with_catalogue(self, tables: ItemTables) -> "Items":
        """For the items of `tables`, which begin with those that were trained."""
        trained = self.vectors if self.trained is None else self.trained
        vectors = with_features(trained, tables)
        return Items(vectors, tables, self.losses, self.levels, self.radius, trained)

    @cached_property
    def rated(self) -> Tensor:
        """The items whose vectors are more than a prediction."""
        if self.tables.has_catalogue:
            return self.tables.row_counts[:, 0].nonzero()[:, 0]
        return torch.arange(1, len(self.vectors), device=self.radius.device)

    @cached_property
    def rated_interest(self) -> Tensor:
        """Stored by column, which suits both of one user's products."""
        return self.vectors.interest[self.rated].T.contiguous().T

    @cached_property
    def feature_links(self) -> SparseMatrix | None:
        return Alike().cosines(self.tables) if self.tables.has_catalogue else None

    @property
    def neighbours(self) -> Neighbours:
        if self.found_neighbours is None:
            vectors = self.vectors.interest
            links = self.feature_links
            self.found_neighbours = (
                Neighbours.of(vectors)
                if links is None
                else Neighbours.with_unrated(vectors, self.rated, links)
            )
        return self.found_neighbours

    @cached_property
    def with_even_disinterest(self) -> "Items":
        """For a history with a dislike, where training met none."""
        interest = self.vectors.interest
        bias = interest.new_full((len(interest),), _UNINFORMED_DISINTEREST)
        vectors = Vectors(interest, with_bias(interest[:, :0], bias, of_users=False))
        return Items(vectors, self.tables, self.losses, self.levels, self.radius)


def mean_length(users: Vectors) -> Tensor:
    return torch.linalg.vector_norm(users.interest, dim=1).mean()
