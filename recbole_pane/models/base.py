"""The classes that our models, and a user's own, are built on."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.interactions import Interactions
from recbole_pane.models.hooks import DataSize, Hooks, MemoryNeed
from recbole_pane.nn.losses.embedding import contrast_nodes, embedding_penalty, preference_loss
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.graph import Adjacency, Graph
from recbole_pane.protocol.dataset import AT_TEST_FIELD, SignedDataset
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.scorer import Scorer, VectorScorer
from recbole_pane.settings.schema import EmbeddingSettings, Settings


class PaneModel(Hooks, GeneralRecommender):
    """A RecBole general recommender with typed `settings` and our trainer's hooks.

    Args:
        config: RecBole's config.
        dataset: The training part.
    """

    draws_batches_on_device = True
    takes_whole_batch = True
    # Whether a RecBole model among the parents builds its own weights.
    runs_stock_constructor: ClassVar[bool] = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        self.settings: Any = self.settings_class.read(config)
        self.division = dataset.division
        if self.runs_stock_constructor:
            super().__init__(config, dataset)
        else:
            GeneralRecommender.__init__(self, config, dataset)

    def graph_of(self, rows: Interactions) -> Graph:
        """The graph of `rows`, such as `dataset.rows.dislikes`, on the model's device."""
        users = rows.users.to(self.device)
        return Graph(users, rows.items.to(self.device), self.n_users, self.n_items, self.division)


class ScoringModel(PaneModel):
    """Ranks with a `Scorer`, which it builds once for an evaluation and saves with its weights.

    Args:
        config: RecBole's config.
        dataset: The training part.
    """

    _scorer: Scorer | None = None
    _at_test: tuple[Scorer, Scorer] | None = None  # a scorer, and the same with the test's history

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        self._set_data(dataset)

    def _set_data(self, dataset: SignedDataset) -> None:
        self.data = dataset.data.to(self.device)
        self._test_history = dataset.test_history and dataset.test_history.to(self.device)
        self._scorer = None

    def build_scorer(self) -> Scorer:
        """From the weights as they stand. It is called in evaluation mode, with no gradients."""
        raise NotImplementedError

    @property
    def scorer(self) -> Scorer:
        """The scorer of the weights as they stand."""
        if self._scorer is None:
            was_training = self.training
            nn.Module.train(self, False)
            with torch.no_grad():
                self._scorer = self.build_scorer()
            nn.Module.train(self, was_training)
        return self._scorer

    @classmethod
    def ranks_by_scorer(cls) -> bool:
        """False for a subclass with a `full_sort_predict` of its own, which cannot serve."""
        return cls.full_sort_predict is ScoringModel.full_sort_predict

    def ranker(self, at_test: bool = False) -> Ranker | None:
        return self._ranker(at_test) if self.ranks_by_scorer() else None

    def _ranker(self, at_test: bool) -> Ranker:
        scorer = self.scorer
        if not (at_test and self._test_history):
            return Ranker(scorer, self.rule)
        if self._at_test is None or self._at_test[0] is not scorer:
            self._at_test = scorer, scorer.with_later_events(self._test_history)
        return Ranker(self._at_test[1], self.rule)

    def scorer_for_choices(self) -> Scorer | None:
        return self.scorer

    def pair_disinterest(self, users: Tensor, items: Tensor) -> Tensor | None:
        return Ranker(self.scorer, self.rule).pairs(users, items).disinterest

    def predict(self, interaction: Interaction) -> Tensor:
        ranker = self._ranker(AT_TEST_FIELD in interaction)
        return ranker.pairs(interaction[self.USER_ID], interaction[self.ITEM_ID]).total

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        ranker = self._ranker(AT_TEST_FIELD in interaction)
        return ranker.scores(interaction[self.USER_ID]).total.view(-1)

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._scorer = None
        return nn.Module.train(self, mode)  # type: ignore[return-value]

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._scorer = None
        return super().load_state_dict(*args, **kwargs)

    def other_parameter(self) -> dict[str, Any]:
        return {
            "ranker": Ranker(self.scorer, self.rule).state(),
            "serves": self.ranks_by_scorer(),
            "reads_validation_rows": self._test_history is not None,
        }

    def load_other_parameter(self, saved: Mapping[str, Any] | None) -> None:
        # RecBole's own class of the same name saves no ranker.
        if saved and "ranker" in saved:
            ranker = Ranker.from_state(self.data, saved["ranker"])
            self._scorer = ranker.scorer
            self.rule = self.rule.with_choices(ranker.rule, self.open_choices)


class EmbeddingModel(ScoringModel):
    """Scores by dot product, and trains on (user, liked item, other item).

    A subclass gives `embed` and `loss`.

    Args:
        config: RecBole's config.
        dataset: The training part.
    """

    input_type = InputType.PAIRWISE
    settings_class: ClassVar[type[Settings]] = EmbeddingSettings

    def embed(self) -> Tensor:
        """The final embeddings of the users and then the items."""
        raise NotImplementedError

    def loss(self, interaction: Interaction) -> Tensor:
        """The loss of the batch `interaction`."""
        raise NotImplementedError

    @classmethod
    def memory_needed(cls, settings: Settings, size: DataSize, device: torch.device) -> MemoryNeed:
        values = settings.model_dump()
        layers = values.get("n_layers", len(values.get("hidden_size_list", [])))
        per_node = 4 * (8 + 5 * layers) * values.get("embedding_size", 0)
        n_bytes = per_node * (size.users + size.items) + 150 * size.ratings
        return MemoryNeed(n_bytes, "Lower embedding_size.")

    def build_scorer(self) -> Scorer:
        return VectorScorer(self.data, *self.split(self.embed().detach()))

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._scorer = None
        return self.loss(interaction)

    def forward(self) -> tuple[Tensor, ...]:
        return self.split(self.embed())

    def split(self, nodes: Tensor) -> tuple[Tensor, ...]:
        """The users' rows of `nodes`, and the items'."""
        return nodes.split([self.n_users, self.n_items])

    def add_tables(self, size: int) -> None:
        """Make `user_embedding` and `item_embedding`, with `size` columns."""
        self.user_embedding = nn.Embedding(self.n_users, size)
        self.item_embedding = nn.Embedding(self.n_items, size)
        for table in (self.user_embedding, self.item_embedding):
            nn.init.xavier_normal_(table.weight)

    def get_ego_embeddings(self) -> Tensor:
        """Those two tables as one."""
        return torch.cat([self.user_embedding.weight, self.item_embedding.weight])

    def triples(self, nodes: Tensor, interaction: Interaction) -> tuple[Tensor, ...]:
        """The rows of `nodes` for the users, the rated items and the others of `interaction`."""
        items = torch.cat([interaction[self.ITEM_ID], interaction[self.NEG_ITEM_ID]])
        index = torch.cat([interaction[self.USER_ID], items + self.n_users])
        return nodes.index_select(0, index).unflatten(0, (3, len(index) // 3)).unbind()

    def bpr_sum(self, nodes: Tensor, interaction: Interaction) -> Tensor:
        """The BPR loss of the embeddings `nodes`, summed over `interaction`."""
        users, liked, others = self.triples(nodes, interaction)
        return preference_loss((users * liked).sum(1), (users * others).sum(1))

    def _penalised_bpr(
        self, nodes: Tensor, penalised: Tensor, interaction: Interaction, squared: bool = False
    ) -> Tensor:
        """The mean BPR loss, and `reg_weight` times the penalty on the batch's `penalised` rows."""
        penalty = embedding_penalty(*self.triples(penalised, interaction), squared=squared)
        mean = self.bpr_sum(nodes, interaction) / len(interaction)
        return mean + self.settings.reg_weight * penalty


class LikesGraphModel(EmbeddingModel):
    """Runs the constructor of a RecBole graph model, and hands it our adjacency matrix."""

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        rows = dataset.training_rows.to(config["device"])
        self.graph = Graph(rows.users, rows.items, dataset.user_num, dataset.item_num)
        super().__init__(config, dataset)

    def get_norm_adj_mat(self) -> Adjacency:
        return self.graph.normalised()


def shared_contrast(
    view: Tensor, keys: Tensor, nodes: Tensor, temperature: float, key_of: Tensor | None = None
) -> Tensor:
    """`contrast_nodes` of this worker's share, scaled so that the workers' mean is whole."""
    shard = Shard.current()
    return shard.count * contrast_nodes(
        view, keys, nodes[shard.of(len(nodes))], temperature, key_of
    )
