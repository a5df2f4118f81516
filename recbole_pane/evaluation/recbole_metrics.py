"""The signed metrics, as RecBole's own evaluator gathers and computes them."""

from typing import ClassVar

import torch
from recbole.config import Config
from recbole.evaluator import Collector, register
from recbole.evaluator.base_metric import AbstractMetric, TopkMetric
from recbole.evaluator.collector import DataStruct
from recbole.utils import EvaluatorType
from torch import Tensor, nn

from recbole_pane.data.held_out import HeldOut
from recbole_pane.evaluation.disinterest import (
    AUC_METRICS,
    held_out_disinterest,
    scores_at_held_out,
)
from recbole_pane.protocol.eval_loaders import UserBatch
from recbole_pane.ranking.metrics import Hits, per_user


class _SignedTopkMetric(TopkMetric):
    metric_need: ClassVar = ["rec.signed_hits"]

    def calculate_metric(self, collected: DataStruct) -> dict[str, float]:
        name = type(self).__name__.lower()
        return self.topk_result(
            name, per_user(name, collected.get("rec.signed_hits")).cpu().numpy()
        )


class Dislike(_SignedTopkMetric):
    smaller = True


class SignedNDCG(_SignedTopkMetric):
    pass


class DislikeAUC(AbstractMetric):
    metric_type = EvaluatorType.RANKING
    metric_need: ClassVar = ["rec.disinterest"]

    def calculate_metric(self, collected: DataStruct) -> dict[str, float]:
        name = type(self).__name__.lower()
        value = AUC_METRICS[name](*collected.get("rec.disinterest"))
        return {name: round(value, self.decimal_place)}


class UserDislikeAUC(DislikeAUC):
    pass


def register_metrics() -> None:
    for metric in (Dislike, SignedNDCG, DislikeAUC, UserDislikeAUC):
        name = metric.__name__.lower()
        register.metrics_dict[name] = metric
        register.metric_information[name] = metric.metric_need
        register.metric_types[name] = metric.metric_type
        if metric.smaller and name not in register.smaller_metrics:
            register.smaller_metrics.append(name)


class SignedCollector(Collector):
    """Gives RecBole's metrics the users who have a held-out like, and ours all of them."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._held_out: HeldOut | None = None
        self._top_items: list[Tensor] = []
        self._scores: list[Tensor] = []

    def eval_batch_collect(self, scores: Tensor, batch: object, *positives: Tensor) -> None:
        if not isinstance(batch, UserBatch):
            return super().eval_batch_collect(scores, batch, *positives)
        held_out = batch.held_out
        self._held_out = held_out
        scores = scores.to(batch.users.device)
        self._top_items.append(scores.topk(max(self.topk)).indices)
        self._scores.append(scores_at_held_out(held_out, batch.users, scores))
        has_likes = held_out.likes.sizes[batch.users] > 0
        if has_likes.any():
            likes = held_out.likes.of(batch.users[has_likes])
            super().eval_batch_collect(scores[has_likes], batch, *likes)

    def model_collect(self, model: nn.Module) -> None:
        held_out = self._held_out
        if held_out is None:
            return
        hits = Hits.of(held_out, held_out.users, torch.cat(self._top_items))
        self.data_struct.set("rec.signed_hits", hits)
        if self.register.need("rec.disinterest"):
            disinterest = held_out_disinterest(model, held_out, torch.cat(self._scores))
            self.data_struct.set("rec.disinterest", (held_out.signed_rows, disinterest))
        self._held_out = None
        self._top_items = []
        self._scores = []
