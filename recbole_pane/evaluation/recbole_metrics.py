"""The signed metrics, as RecBole's own evaluator gathers and computes them."""

from typing import Any, ClassVar

import torch
from recbole.evaluator.base_metric import AbstractMetric, TopkMetric
from recbole.utils import EvaluatorType
from torch import Tensor

from recbole_pane.evaluation.held_out_scores import disinterest_by_sign
from recbole_pane.evaluation.metrics import PER_USER, Hits, dislike_auc


class _SignedTopkMetric(TopkMetric):
    metric_need: ClassVar = ["rec.topk", "rec.dislikes"]

    def calculate_metric(self, collected: Any) -> dict[str, float]:
        likes, name = collected.get("rec.topk"), type(self).__name__.lower()
        hits = Hits(likes[:, :-1].bool(), collected.get("rec.dislikes"), likes[:, -1].long())
        return self.topk_result(name, PER_USER[name](hits).numpy())


class Dislike(_SignedTopkMetric):
    smaller = True


class SignedNDCG(_SignedTopkMetric):
    pass


class DislikeAUC(AbstractMetric):
    metric_type = EvaluatorType.RANKING
    metric_need: ClassVar = ["rec.disinterest"]

    def calculate_metric(self, collected: Any) -> dict[str, float]:
        return {
            "dislikeauc": round(dislike_auc(*collected.get("rec.disinterest")), self.decimal_place)
        }


def collect_batch(collector: Any, scores: Tensor, batch: Any) -> None:
    collector.held_out = batch.held_out
    if collector.register.need("rec.dislikes"):
        top_items = torch.topk(scores, max(collector.topk)).indices.to(batch.users.device)
        disliked = batch.held_out.dislikes.has(batch.users, top_items)
        collector.data_struct.update_tensor("rec.dislikes", disliked)


def collect_model(collector: Any, model: Any) -> None:
    if collector.register.need("rec.disinterest"):
        collector.data_struct.set("rec.disinterest", disinterest_by_sign(model, collector.held_out))
