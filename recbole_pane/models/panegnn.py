"""PANE-GNN (Liu et al. 2023): interest from the likes, disinterest from the dislikes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, cast

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.general_recommender.lightgcn import LightGCN
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE, LIKE
from recbole_pane.data.weights import interest_weights
from recbole_pane.errors import PaneError
from recbole_pane.models.base import ScoringModel
from recbole_pane.models.hooks import DataSize, MemoryNeed, ParameterGroup
from recbole_pane.models.panegnn_objective import Objective, Step
from recbole_pane.models.panegnn_settings import PANEGNNSettings
from recbole_pane.models.siren import xavier_table
from recbole_pane.nn.layers import unit
from recbole_pane.nn.pane.disinterest import DisinterestEncoder, distorted, starting_bias
from recbole_pane.nn.pane.interest import InterestEncoder
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.nn.sparse.graph import Adjacency
from recbole_pane.nn.sparse.spectral import spectral_table
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.divided import tables_of_all
from recbole_pane.ranking.items import Items, mean_length
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.terms import with_catalogue_terms
from recbole_pane.settings.schema import Settings

_INITIAL_SCALE = 0.1


class PANEGNN(ScoringModel, LightGCN):
    """PANE-GNN, as a RecBole general recommender.

    Args:
        config: RecBole's config.
        dataset: The training part.
    """

    settings_class: ClassVar[type[Settings]] = PANEGNNSettings
    settings: PANEGNNSettings
    input_type = InputType.POINTWISE
    sign_aware = True
    uses_seen = True
    uses_catalogue = True
    trains_on_whole_passes = True
    replayable = True
    # LightGCN's would build one graph and tables that this model has no use for.
    runs_stock_constructor = False

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        self.open_choices = settings.open_choices()
        has_dislikes = self._has_dislikes(dataset)
        self.temperature = settings.temperature_for(has_dislikes)
        self.has_disinterest = settings.has_disinterest and (
            has_dislikes or not settings.has_interest
        )
        self._add_graphs()
        self.rule = settings.starting_rule(self._tables, has_dislikes)
        if settings.has_interest:
            self._add_interest()
        if self.has_disinterest:
            self._add_disinterest()

    def take_rows(self, dataset: SignedDataset) -> bool:
        if (
            self.settings.has_disinterest
            and not self.has_disinterest
            and self._has_dislikes(dataset)
        ):
            return False
        self._set_data(dataset)
        self._add_graphs()
        return True

    def take_catalogue(self) -> None:
        if self.data.catalogue is None or self._tables.has_catalogue:
            return
        self._add_tables(self.data.with_unrated_items())
        self.rule = with_catalogue_terms(self.rule, self.settings.fixed_weights())
        self._scorer = None

    def _add_tables(self, data: Dataset) -> None:
        self._tables = tables_of_all(data, self.settings.term_settings(), self.division)

    def _has_dislikes(self, dataset: SignedDataset) -> bool:
        return self.division.total(int((dataset.rows.signs == DISLIKE).sum())) > 0

    def _add_graphs(self) -> None:
        settings = self.settings
        self._add_tables(self.data.without_catalogue())
        rows = self.data.rows.for_training(self.sign_aware, self.uses_seen)
        if settings.uses_bpr and not rows.is_signed.all():
            raise PaneError(
                "A bpr loss has no place for items that were only seen. Use the calibrated recipe, "
                "or leave them out, as with --events=view=ignore."
            )
        graph = self.graph_of(rows)
        self.objective = Objective(settings, rows, graph)
        liked = rows.signs == LIKE
        strengths = None if rows.weights is None else interest_weights(rows, 0.0, 0.0)[liked]
        self.norm_adj_matrix = graph.subgraph(liked).normalised(strengths)
        if self.has_disinterest:
            dislikes = graph.subgraph(rows.signs == DISLIKE)
            self.dislikes = dislikes.normalised()
        if self.has_disinterest and settings.has_contrast:
            self.distorted = distorted(dislikes, settings.distortion, settings.seed).normalised()

    def _add_interest(self) -> None:
        settings = self.settings
        shape = self.n_users + self.n_items, settings.embedding_size
        if settings.initialisation == "spectral":
            table = spectral_table(self.norm_adj_matrix, self.n_users, shape[1], _INITIAL_SCALE)
        else:
            table = xavier_table(*shape)
        dense_table = xavier_table(*shape) if settings.dense_table else None
        self.interest = InterestEncoder(
            table,
            dense_table,
            settings.n_layers,
            settings.dropout_prob,
            self.objective.is_reduced,
            settings.dense_size,
        )
        if settings.initialisation == "spectral":
            self.interest.quieten_dense_branch()

    def _add_disinterest(self) -> None:
        settings = self.settings
        shape = self.n_users + self.n_items, settings.disinterest_size
        if settings.initialisation == "spectral":
            table = torch.randn(shape, device=self.device) * _INITIAL_SCALE
        else:
            table = xavier_table(*shape)
        bias = None
        if settings.is_calibrated:
            rows = self.data.rows[self.data.rows.is_signed]
            counts = (self._node_counts(rows), self._node_counts(rows.dislikes))
            bias = starting_bias(*counts, self.division)
        self.disinterest = DisinterestEncoder(table, bias, settings.disinterest_layers)

    def _node_counts(self, rows: Interactions) -> Tensor:
        by_user = rows.users.bincount(minlength=self.n_users)
        by_item = self.division.add_up_(rows.items.bincount(minlength=self.n_items))
        return torch.cat([by_user, by_item])

    def describe(self) -> str:
        settings = self.settings
        interest = ("sampled " if self.objective.sampled else "") + settings.interest_loss
        disinterest = settings.disinterest_loss if self.has_disinterest else "none"
        return (
            f"Recipe: {settings.recipe}, variant {settings.variant} "
            f"(interest loss: {interest}; disinterest loss: {disinterest})."
        )

    @classmethod
    def memory_needed(
        cls, settings: PANEGNNSettings, size: DataSize, device: torch.device
    ) -> MemoryNeed:
        hidden_size = settings.dense_size or settings.embedding_size
        floats = 15 * settings.embedding_size + 9 * hidden_size + 12 * settings.disinterest_size
        per_node = 4 * floats
        per_rating = 130
        if settings.train_batch_size is None and settings.uses_bpr:
            per_rating += 80 * settings.n_negatives
        n_bytes = per_node * (size.users + size.items) + per_rating * size.ratings
        return MemoryNeed(n_bytes, "Lower embedding_size or disinterest_size.")

    @classmethod
    def divides_users(cls, settings: PANEGNNSettings) -> bool:
        # A subclass may have weights or losses of its own, and Xavier's scale counts the rows.
        if cls is not PANEGNN or settings.initialisation == "xavier" or settings.dense_table:
            return False
        return settings.train_batch_size is None and not settings.uses_bpr

    def node_tables(self) -> list[str]:
        names = dict(self.named_parameters())
        return [name for name in names if name.endswith(("table", "disinterest.bias"))]

    def parameter_groups(self, named: dict[str, nn.Parameter]) -> list[ParameterGroup]:
        tables = [name for name in self.node_tables() if name in named]
        dense = [parameter for name, parameter in named.items() if name not in tables]
        return [([named[name] for name in tables], 1.0), (dense, self.settings.dense_rate)]

    def _in_precision(self, graph: Adjacency) -> Adjacency:
        return graph.reduced if self.training and self.objective.is_reduced else graph

    def embed_interest(self) -> Tensor:
        """The interest vectors of the users and then the items."""
        nodes = self.interest(self._in_precision(self.norm_adj_matrix))
        if self.settings.interest_loss == "bpr":
            return nodes
        return unit(nodes) * self.temperature**-0.5

    def embed_disinterest(self) -> Tensor:
        """The disinterest vectors of the users and then the items, without their biases."""
        return self.disinterest(self._in_precision(self.dislikes))

    def forward(self) -> tuple[Tensor, ...]:
        return self.embed_interest().split([self.n_users, self.n_items])

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._scorer = None
        objective = self.objective
        if self.ITEM_ID in interaction:
            step = objective.batch(interaction[self.USER_ID], interaction[self.ITEM_ID])
        else:
            step = objective.whole_pass()
        losses = []
        if self.has_disinterest:
            nodes = self.embed_disinterest()
            losses.append(objective.disinterest(nodes, self.disinterest, step))
        if self.has_disinterest and self.settings.has_contrast:
            other = self.disinterest(self._in_precision(self.distorted))
            losses.append(objective.contrast(nodes, other, step))
        if self.settings.has_interest:
            losses.append(self._interest_loss(step))
        return sum(losses[1:], losses[0])

    def _interest_loss(self, step: Step) -> Tensor:
        is_plain = type(self).embed_interest is PANEGNN.embed_interest
        if not (is_plain and self.settings.interest_loss == "bpr"):
            return self.objective.interest(self.embed_interest(), step)
        nodes, pairs = step.pairs.narrowed(self.n_users)
        interest = self.interest(self._in_precision(self.norm_adj_matrix), nodes)
        return self.objective.interest(interest, replace(step, pairs=pairs))

    def build_scorer(self) -> PaneScorer:
        sizes = [self.n_users, self.n_items]
        interest = torch.zeros(sum(sizes), 1, device=self.device)
        if self.settings.has_interest:
            interest = self.embed_interest()
        disinterest = self._final_disinterest() if self.has_disinterest else (None, None)
        users, items = map(Vectors, interest.split(sizes), disinterest)
        losses = self.settings.losses()
        side = Items(items, self._tables, losses, self.objective.levels, mean_length(users))
        if self._tables.has_catalogue:
            side = side.with_catalogue(self._tables)
        return PaneScorer(self._tables.data, users, side)

    def load_other_parameter(self, saved: Mapping[str, Any] | None) -> None:
        if not (saved and "ranker" in saved):
            return
        if saved["ranker"]["scorer"].get("trained"):
            self.take_catalogue()
        elif self._tables.has_catalogue:
            self._add_tables(self.data.without_catalogue())
        super().load_other_parameter(saved)
        # These have all that the saved ones have, and in a divided job the others' rows too.
        cast(PaneScorer, self._scorer).items.tables = self._tables

    def _final_disinterest(self) -> tuple[Tensor, Tensor]:
        sizes = [self.n_users, self.n_items]
        nodes = self.embed_disinterest()
        bias = self.disinterest.bias
        users, items = nodes.split(sizes)
        user_bias, item_bias = (nodes.new_zeros(len(nodes)) if bias is None else bias).split(sizes)
        if self.settings.prior_strength or self.settings.personal_limit < 1:
            # What is left of the random start says nothing of a user who has rated nothing.
            users = users * self.data.rows.has_taste(self.n_users)[:, None]
        return with_bias(users, user_bias, of_users=True), with_bias(
            items, item_bias, of_users=False
        )
