"""Models as users write them."""

from typing import ClassVar

from recbole.model.abstract_recommender import GeneralRecommender
from recbole.model.general_recommender import BPR, MultiVAE, RecVAE
from recbole.utils import InputType
from torch import nn

from recbole_pane import PANEGNN


class Empty(PANEGNN):
    pass


class Plain(GeneralRecommender):
    input_type = InputType.PAIRWISE
    defaults: ClassVar = {"width": 4}

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.users = nn.Embedding(self.n_users, config["width"])
        self.items = nn.Embedding(self.n_items, config["width"])

    def predict(self, interaction, item_field="item_id"):
        return (self.users(interaction["user_id"]) * self.items(interaction[item_field])).sum(1)

    def lead(self, interaction):
        return self.predict(interaction) - self.predict(interaction, "neg_item_id")

    def calculate_loss(self, interaction):
        return nn.functional.softplus(-self.lead(interaction)).mean()


class PlainSigned(Plain):
    sign_aware = True

    def calculate_loss(self, interaction):
        signs = 1 - 2 * interaction["disliked"].float()
        assert (signs * (interaction["rating"] - 3.5) > 0).all()
        assert (signs < 0).any()
        return nn.functional.softplus(-signs * self.lead(interaction)).mean()


class MyBPR(BPR):
    pass


class MyMultiVAE(MultiVAE):
    """RecBole picks its parent's loader by name."""


class MyRecVAE(RecVAE):
    """RecBole picks its parent's trainer by name."""
