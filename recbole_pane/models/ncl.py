"""RecBole's NCL (Lin et al. 2022), with its clustering on the device."""

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.general_recommender import ncl
from torch import Tensor

from recbole_pane.models.base import LikesGraphModel, shared_contrast
from recbole_pane.models.lightgcn import LightGCNSettings
from recbole_pane.nn.kmeans import prototypes
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.schema import Layers, Temperature


class NCLSettings(LightGCNSettings):
    ssl_temp: Temperature
    ssl_reg: NonNegativeFloat
    hyper_layers: Layers
    alpha: NonNegativeFloat
    proto_reg: NonNegativeFloat
    num_clusters: PositiveInt
    m_step: PositiveInt
    warm_up_step: NonNegativeInt


class NCL(LikesGraphModel, ncl.NCL):
    settings_class = NCLSettings
    replayable = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        # Buffers, because a run that resumes between two clusterings needs the last one.
        for side, size in (("user", self.n_users), ("item", self.n_items)):
            del self.__dict__[f"{side}_centroids"], self.__dict__[f"{side}_2cluster"]
            self.register_buffer(
                f"{side}_centroids", torch.zeros(min(self.k, size), self.latent_dim)
            )
            self.register_buffer(f"{side}_2cluster", torch.zeros(size, dtype=torch.long))
        self.is_warm = False

    def _sides(self) -> list[tuple[str, Tensor, Tensor]]:
        return [
            (self.USER_ID, self.user_centroids, self.user_2cluster),
            (self.ITEM_ID, self.item_centroids, self.item_2cluster),
        ]

    def begin_epoch(self, epoch: int) -> None:
        self.is_warm = epoch >= self.settings.warm_up_step
        is_due = epoch % self.settings.m_step == 0
        will_be_used = epoch + self.settings.m_step > self.settings.warm_up_step
        if is_due and will_be_used:
            self.e_step()

    @property
    def step_variant(self) -> bool:
        return self.is_warm

    def e_step(self) -> None:
        tables = self.user_embedding.weight, self.item_embedding.weight
        for table, (_, centroids, clusters) in zip(tables, self._sides(), strict=True):
            found = prototypes(table.detach(), self.k)
            centroids.copy_(found[0])
            clusters.copy_(found[1])

    def embed(self) -> Tensor:
        return self.norm_adj_mat.propagate(self.get_ego_embeddings(), self.n_layers)

    def loss(self, interaction: Interaction) -> Tensor:
        layers = [self.get_ego_embeddings()]
        for _ in range(max(self.n_layers, 2 * self.hyper_layers)):
            layers.append(self.norm_adj_mat @ layers[-1])
        nodes = sum(layers[1 : self.n_layers + 1], layers[0]) / (self.n_layers + 1)
        loss = self._penalised_bpr(nodes, layers[0], interaction, self.settings.require_pow)
        centres = self.split(layers[0])
        contexts = self.split(layers[2 * self.hyper_layers])
        for side, (field, centroids, clusters) in enumerate(self._sides()):
            batch = interaction[field]
            centre = centres[side]
            structural = shared_contrast(contexts[side], centre, batch, self.ssl_temp)
            loss = loss + self.ssl_reg * (self.alpha if side else 1) * structural
            if self.is_warm:
                semantic = shared_contrast(centre, centroids, batch, self.ssl_temp, clusters)
                loss = loss + self.proto_reg * semantic
        return loss
