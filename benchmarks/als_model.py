"""`implicit`'s ALS as a model for `compare`, so that it is split, stopped and tuned as the rest."""

from typing import ClassVar

import numpy as np
import torch
from implicit.als import AlternatingLeastSquares
from pydantic import PositiveFloat
from recbole.utils import InputType
from threadpoolctl import threadpool_limits

from recbole_pane import EmbeddingModel, EmbeddingSettings


class ALSSettings(EmbeddingSettings):
    confidence: PositiveFloat = 1.5
    penalty: PositiveFloat = 30.0


class ALS(EmbeddingModel):
    """An epoch is one iteration of ALS on the likes."""

    settings_class = ALSSettings
    defaults: ClassVar = {"train_batch_size": None}
    search_space: ClassVar = {
        "confidence": {"loguniform": [1, 50]},
        "penalty": {"loguniform": [1, 300]},
    }
    input_type = InputType.POINTWISE
    trains_on_whole_passes = True

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        settings = self.settings
        self._likes = dataset.inter_matrix("csr").astype(np.float32)
        with threadpool_limits(1, "blas"):
            self._als = AlternatingLeastSquares(
                settings.embedding_size,
                regularization=settings.penalty,
                alpha=settings.confidence,
                iterations=1,
                use_gpu=False,
                random_state=config["seed"],
            )
        n_nodes = self.n_users + self.n_items
        self.register_buffer("factors", torch.zeros(n_nodes, settings.embedding_size))

    def begin_epoch(self, epoch):
        with threadpool_limits(1, "blas"):
            self._als.fit(self._likes, show_progress=False)
        factors = np.concatenate([self._als.user_factors, self._als.item_factors])
        self.factors.copy_(torch.from_numpy(factors))

    def embed(self):
        return self.factors

    def loss(self, interaction):
        """Nothing is learnt by gradients."""
        return torch.zeros((), requires_grad=True)
