"""RecBole's LightGCN (He et al. 2020) on our propagation."""

from recbole.data.interaction import Interaction
from recbole.model.general_recommender import lightgcn
from torch import Tensor

from recbole_pane.models.base import LikesGraphModel
from recbole_pane.settings.schema import GraphSettings


class LightGCNSettings(GraphSettings):
    require_pow: bool


class LightGCN(LikesGraphModel, lightgcn.LightGCN):
    """RecBole's LightGCN on our kernels. A subclass changes `embed` or `loss`.

    Args:
        config: RecBole's config.
        dataset: The training part.
    """

    settings_class = LightGCNSettings
    replayable = True

    def embed(self) -> Tensor:
        return self.norm_adj_matrix.propagate(self.get_ego_embeddings(), self.n_layers)

    def loss(self, interaction: Interaction) -> Tensor:
        table = self.get_ego_embeddings()
        return self._penalised_bpr(self.embed(), table, interaction, self.require_pow)
