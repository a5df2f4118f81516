"""RecBole's BPR (Rendle et al. 2009), with its batches drawn on the device."""

from recbole.data.interaction import Interaction
from recbole.model.general_recommender import bpr
from torch import Tensor

from recbole_pane.models.base import EmbeddingModel
from recbole_pane.settings.schema import EmbeddingSettings


class BPR(EmbeddingModel, bpr.BPR):
    settings_class = EmbeddingSettings
    replayable = True

    def embed(self) -> Tensor:
        return self.get_ego_embeddings()

    def loss(self, interaction: Interaction) -> Tensor:
        return self.bpr_sum(self.embed(), interaction) / len(interaction)
