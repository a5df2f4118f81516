"""What our trainer asks of a model, and the parts that the embedding models share."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.rows import Rows
from recbole_pane.nn.losses.embedding import embedding_penalty, preference_loss
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.settings.schema import Settings


class DataSize(NamedTuple):
    users: int
    items: int
    ratings: int

    @classmethod
    def of(cls, dataset: Any) -> "DataSize":
        return cls(dataset.user_num, dataset.item_num, len(dataset.rows))

    @property
    def pass_work(self) -> int:
        """The cost of a sampled pass, in ratings. A node's dense layers cost as much as 30."""
        return self.ratings + 30 * (self.users + self.items)


class PaneModel(GeneralRecommender):
    settings_class: ClassVar[type[Settings]]
    sign_aware: ClassVar[bool] = False
    predicts_ratings: ClassVar[bool] = False
    trains_on_whole_passes: ClassVar[bool] = False
    # Whether a step has fixed shapes and no visit to the host, so a CUDA graph can replay it.
    replayable: ClassVar[bool] = True

    @classmethod
    def memory_needed(cls, config: Any, size: DataSize) -> tuple[int, str]:
        """Roughly the most bytes that training holds, and what a user can do about it."""
        layers = config["n_layers"] or len(config["hidden_size_list"] or [])
        tables = 8 + 5 * layers
        per_node = 4 * tables * config["embedding_size"]
        return per_node * (size.users + size.items) + 150 * size.ratings, "Lower embedding_size."

    def begin_epoch(self, epoch: int) -> None:
        """Called in training mode. Tensors that a step reads must be changed in place."""

    @property
    def step_variant(self) -> Hashable:
        """Changes whenever a step's operations do, so that its CUDA graph is recorded anew."""
        return None

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """Parameters, and the multiple of the learning rate at which each group learns."""
        return [(list(self.parameters()), 1.0)]

    def graph_of(self, rows: Rows) -> Graph:
        users, items = rows.users.to(self.device), rows.items.to(self.device)
        return Graph(users, items, self.n_users, self.n_items)


class CachingModel(PaneModel):
    """Computes its final embeddings once for an evaluation, and saves them with its weights."""

    _final: Any = None

    def compute_final(self) -> Any:
        raise NotImplementedError

    @property
    def final(self) -> Any:
        if self._final is None:
            was_training = self.training
            nn.Module.train(self, False)
            with torch.no_grad():
                self._final = self.compute_final()
            nn.Module.train(self, was_training)
        return self._final

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._final = None
        return nn.Module.train(self, mode)  # type: ignore[return-value]

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._final = None
        return super().load_state_dict(*args, **kwargs)

    def other_parameter(self) -> dict[str, Any]:
        return {"final": self.final}

    def load_other_parameter(self, saved: Mapping[str, Any]) -> None:
        self._final = saved["final"]


class EmbeddingModel(CachingModel):
    """Scores by dot product, and trains on (user, liked item, other item)."""

    input_type = InputType.PAIRWISE

    def embed(self) -> Tensor:
        """The final embeddings of the users and then the items."""
        raise NotImplementedError

    def loss(self, interaction: Any) -> Tensor:
        raise NotImplementedError

    def compute_final(self) -> Tensor:
        return self.embed().detach()

    def calculate_loss(self, interaction: Any) -> Tensor:
        self._final = None
        return self.loss(interaction)

    def forward(self) -> tuple[Tensor, ...]:
        return self.split(self.embed())

    def split(self, nodes: Tensor) -> tuple[Tensor, ...]:
        return nodes.split([self.n_users, self.n_items])

    def get_ego_embeddings(self) -> Tensor:
        return torch.cat([self.user_embedding.weight, self.item_embedding.weight])

    def add_tables(self, size: int) -> None:
        self.user_embedding = nn.Embedding(self.n_users, size)
        self.item_embedding = nn.Embedding(self.n_items, size)
        for table in (self.user_embedding, self.item_embedding):
            nn.init.xavier_normal_(table.weight)

    def triples(self, nodes: Tensor, interaction: Any) -> tuple[Tensor, ...]:
        items = torch.cat([interaction[self.ITEM_ID], interaction[self.NEG_ITEM_ID]])
        index = torch.cat([interaction[self.USER_ID], items + self.n_users])
        return nodes.index_select(0, index).unflatten(0, (3, len(index) // 3)).unbind()

    def bpr_sum(self, nodes: Tensor, interaction: Any) -> Tensor:
        users, liked, others = self.triples(nodes, interaction)
        return preference_loss((users * liked).sum(1), (users * others).sum(1))

    def penalised_bpr(
        self, nodes: Tensor, penalised: Tensor, interaction: Any, squared: bool = False
    ) -> Tensor:
        """The mean BPR loss, and `reg_weight` times the penalty on the batch's `penalised` rows."""
        penalty = embedding_penalty(*self.triples(penalised, interaction), squared=squared)
        return self.bpr_sum(nodes, interaction) / len(interaction) + self.reg_weight * penalty

    def predict(self, interaction: Any) -> Tensor:
        users, items = self.split(self.final)
        return (users[interaction[self.USER_ID]] * items[interaction[self.ITEM_ID]]).sum(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        users, items = self.split(self.final)
        return (users[interaction[self.USER_ID]] @ items.T).view(-1)


class LikesGraphModel(EmbeddingModel):
    """Runs the constructor of a RecBole graph model, and hands it our adjacency matrix."""

    def __init__(self, config: Any, dataset: Any) -> None:
        rows = dataset.rows.likes.to(config["device"])
        self.graph = Graph(rows.users, rows.items, dataset.user_num, dataset.item_num)
        super().__init__(config, dataset)

    def get_norm_adj_mat(self) -> Any:
        return self.graph.normalised()
