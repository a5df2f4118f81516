"""RecBole's BPR (Rendle et al. 2009), with its batches drawn on the device."""

from recbole.data.interaction import Interaction
from recbole.model.general_recommender import bpr
from torch import Tensor

from recbole_pane.models.base import EmbeddingModel


class BPR(EmbeddingModel, bpr.BPR):
    replayable = True

    def embed(self) -> Tensor:
        return self.get_ego_embeddings()

    def loss(self, interaction: Interaction) -> Tensor:
        return self.bpr_sum(self.embed(), interaction) / len(interaction)
