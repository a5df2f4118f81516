"""SGCN (Derr et al. 2018): a balanced and an unbalanced state, exchanged across dislikes."""

from typing import Annotated

import torch
from pydantic import Field
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_pane.models.base import EmbeddingModel
from recbole_pane.nn.losses.embedding import embedding_penalty
from recbole_pane.nn.sparse.graph import Adjacency, Graph
from recbole_pane.protocol.dataset import DISLIKED_FIELD, SignedDataset
from recbole_pane.settings.schema import GraphSettings


class SGCNSettings(GraphSettings):
    embedding_size: Annotated[int, Field(ge=2, le=8192, multiple_of=2)]
    n_layers: Annotated[int, Field(ge=1, le=64)]
    dislike_weight: Annotated[float, Field(ge=0)]


def _neighbour_mean(graph: Graph) -> Adjacency:
    return graph.directed(*graph.at_ends(*graph.split(1 / graph.degrees.clamp(min=1))))


class SGCN(EmbeddingModel):
    """Trained to rank: a like above an unrated item, and an unrated item above a dislike.

    That is the paper's balance-theory order, with dot products in place of distances.
    """

    settings_class = SGCNSettings
    replayable = True
    sign_aware = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        size = self.settings.embedding_size
        self.add_tables(size)
        self.over_likes = _neighbour_mean(self.graph_of(dataset.rows.likes))
        self.over_dislikes = _neighbour_mean(self.graph_of(dataset.rows.dislikes))
        inputs = [2 * size] + [3 * size // 2] * (self.settings.n_layers - 1)
        self.balanced = nn.ModuleList(nn.Linear(width, size // 2) for width in inputs)
        self.unbalanced = nn.ModuleList(nn.Linear(width, size // 2) for width in inputs)

    def embed(self) -> Tensor:
        state = self.get_ego_embeddings()
        for depth, layers in enumerate(zip(self.balanced, self.unbalanced, strict=True)):
            friends = self.over_likes @ state
            foes = self.over_dislikes @ state
            inputs = (
                [(friends, state), (foes, state)]
                if depth == 0
                else self._exchange(state, friends, foes)
            )
            halves = [layer(torch.cat(x, dim=1)) for layer, x in zip(layers, inputs, strict=True)]
            state = torch.cat(halves, dim=1).tanh()
        return state

    @staticmethod
    def _exchange(state: Tensor, friends: Tensor, foes: Tensor) -> list[tuple[Tensor, ...]]:
        """A friend passes on the same state; a foe passes on the opposite one."""
        own, near, far = (x.chunk(2, dim=1) for x in (state, friends, foes))
        return [(near[half], far[1 - half], own[half]) for half in (0, 1)]

    def loss(self, interaction: Interaction) -> Tensor:
        users, rated, unrated = self.triples(self.embed(), interaction)
        margins = (users * (rated - unrated)).sum(1)
        disliked = interaction[DISLIKED_FIELD]
        losses = nn.functional.softplus(torch.where(disliked, margins, -margins))
        penalty = embedding_penalty(users, rated, unrated, squared=True)
        weights = torch.where(disliked, self.settings.dislike_weight, 1.0)
        return (weights * losses).mean() + self.settings.reg_weight * penalty
