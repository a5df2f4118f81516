"""Judges a model's top lists on the device, with the figures that RecBole's evaluator gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from logging import getLogger
from typing import Any, NamedTuple

import numpy as np
import torch
from recbole.config import Config
from recbole.evaluator import Evaluator
from recbole.trainer import Trainer
from recbole.utils import ModelType, WandbLogger
from torch import Tensor, nn

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.splits import TEST
from recbole_pane.evaluation.disinterest import (
    AUC_METRICS,
    held_out_disinterest,
    scores_at_held_out,
)
from recbole_pane.evaluation.recbole_metrics import SignedCollector
from recbole_pane.models.hooks import hooks_of
from recbole_pane.nn.blocks import top_k
from recbole_pane.nn.division import UNDIVIDED, Division
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.eval_loaders import PAIRS_AT_ONCE, AnyLoader, FullLoader, RankingLoader
from recbole_pane.ranking.divided import all_rows
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.metrics import SIGNED_TOP_K_METRICS, TOP_K_METRICS, Hits, per_user
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.settings.schema import EvaluationSettings
from recbole_pane.system.progress import progress_bar


@dataclass(frozen=True)
class Judgement:
    """A model's lists against held-out rows. It reads the model until `disinterest` is known."""

    model: nn.Module
    held_out: HeldOut
    hits: Hits
    held_out_scores: Tensor | None

    @property
    def division(self) -> Division:
        """Where users are divided, `hits` are this worker's, and the metrics are everyone's."""
        return hooks_of(self.model).division

    @cached_property
    def disinterest(self) -> Tensor:
        return held_out_disinterest(self.model, self.held_out, self.held_out_scores)

    def per_user(self, metrics: list[str], lengths: list[int]) -> dict[str, Tensor]:
        values = {name: per_user(name, self.hits) for name in metrics if name in TOP_K_METRICS}
        of_all = self.division.concatenate
        return {f"{name}@{k}": of_all(values[name][:, k - 1]) for name in values for k in lengths}

    def means(self, metrics: list[str], lengths: list[int]) -> dict[str, float]:
        result = {name: float(v.nanmean()) for name, v in self.per_user(metrics, lengths).items()}
        for name in (name for name in metrics if name in AUC_METRICS):
            result[name] = AUC_METRICS[name](*self._all_rows_and_disinterest())
        return result

    def _all_rows_and_disinterest(self) -> tuple[Interactions, Tensor]:
        division = self.division
        rows = self.held_out.signed_rows
        first_user = division.place(len(self.held_out.masked.sizes)).start
        rows = all_rows(replace(rows, users=rows.users + first_user), division)
        return rows, division.concatenate(self.disinterest)


class ValidationScores(NamedTuple):
    """What stopping needs of one validation."""

    result: dict[str, float]
    values: Tensor | None = None  # each user's value of the validation metric, if it has one
    lead: Tensor | None = None  # under a signed metric, each user's nDCG less a random list's


def are_ours(metrics: list[str]) -> bool:
    """Whether all of them are computed here, and none by RecBole."""
    return all(name in (*TOP_K_METRICS, *AUC_METRICS) for name in metrics)


def _lead_over_chance(hits: Hits, n_candidates: Tensor) -> Tensor:
    chance = (hits.n_likes / n_candidates)[:, None] * (hits.ranks <= n_candidates[:, None])
    return (per_user("ndcg", hits) - hits.normalised_dcg(chance))[:, -1]


def judge_ranker(ranker: Ranker, held_out: HeldOut, k: int, division: Division = UNDIVIDED) -> Hits:
    return Hits.of(held_out, held_out.users, top_items(ranker, held_out, k, division))


def top_items(ranker: Ranker, held_out: HeldOut, k: int, division: Division = UNDIVIDED) -> Tensor:
    """The workers of a run that hold these users each rank a share of them."""
    shard = division.replicas
    own = held_out.users[shard.of(len(held_out.users))]
    lists = ranker.top(own, k, Mask.of(held_out.masked, own))
    return shard.concatenate(lists.items.masked_fill(lists.scores == -torch.inf, 0))


class EvaluatingTrainer(Trainer):
    """The evaluating half of RecBole's trainer, for any model."""

    def __init__(self, config: Config, model: nn.Module) -> None:
        # RecBole's constructor would build an optimiser and write two folders.
        self.config = config
        self.model = model
        self.device = config["device"]
        self.evaluation = EvaluationSettings.read(config)
        self.logger = getLogger()
        self.wandblogger = WandbLogger(config)
        self.eval_collector = SignedCollector(config)
        self.evaluator = Evaluator(config)
        self.test_batch_size = self.evaluation.eval_batch_size or PAIRS_AT_ONCE
        self.gpu_available = self.device.type == "cuda"
        self.item_tensor = None
        self.tot_item_num = None

    def measure(self, loader: AnyLoader, show_progress: bool = False) -> dict[str, float]:
        """The metrics of the model as it stands."""
        names = self.evaluation.metric_names
        if not (isinstance(loader, RankingLoader) and are_ours(names)):
            return self._measure_with_recbole(loader)
        return self._rounded(self.judge(loader, show_progress).means(names, self.evaluation.topk))

    def measure_for_stopping(self, loader: AnyLoader) -> ValidationScores:
        """No more than the validation metric costs."""
        valid_metric = self.evaluation.valid_metric.lower()
        name = valid_metric.partition("@")[0]
        if not (isinstance(loader, RankingLoader) and are_ours([name])):
            return ValidationScores(self._measure_with_recbole(loader))
        judgement = self.judge(loader, is_quick=True)
        result = self._rounded(judgement.means([name], self.evaluation.topk))
        values = judgement.per_user([name], self.evaluation.topk).get(valid_metric)
        if name not in SIGNED_TOP_K_METRICS:
            return ValidationScores(result, values)
        lead = _lead_over_chance(judgement.hits, loader.n_candidates())
        return ValidationScores(result, values, judgement.division.concatenate(lead))

    def _measure_with_recbole(self, loader: AnyLoader) -> dict[str, float]:
        result = Trainer.evaluate(self, loader, load_best_model=False, show_progress=False)
        return {name: float(value) for name, value in result.items()}

    def _rounded(self, result: dict[str, float]) -> dict[str, float]:
        # NumPy and Python round some halves differently, and RecBole's figures are NumPy's.
        places = self.evaluation.metric_decimal_place
        return {name: float(np.round(value, places)) for name, value in result.items()}

    @torch.no_grad()
    def judge(
        self, loader: RankingLoader, show_progress: bool = False, is_quick: bool = False
    ) -> Judgement:
        """`is_quick` leaves out the neighbours' term, since finding them costs many epochs."""
        self.model.eval()
        held_out = loader.held_out
        k = max(self.evaluation.topk)
        ranker = None
        if isinstance(loader, FullLoader):
            ranker = hooks_of(self.model).ranker(at_test=loader.dataset.part == TEST)
        if ranker is None:
            items, scores = self._lists_from_model(loader, k, show_progress)
            return Judgement(self.model, held_out, Hits.of(held_out, held_out.users, items), scores)
        if is_quick:
            ranker = Ranker(ranker.scorer, replace(ranker.rule, neighbour_weight=0.0))
        hits = judge_ranker(ranker, held_out, k, loader.dataset.division)
        return Judgement(self.model, held_out, hits, None)

    def _lists_from_model(
        self, loader: RankingLoader, k: int, show_progress: bool
    ) -> tuple[Tensor, Tensor]:
        """The top items, and the held-out rows' scores, by RecBole's own scoring of batches."""
        self.tot_item_num = loader.dataset.item_num
        if self.item_tensor is None:
            self.item_tensor = loader.dataset.get_item_feature().to(self.device)
        is_full = isinstance(loader, FullLoader)
        score = self._full_sort_batch_eval if is_full else self._neg_sample_batch_eval
        # Where scores tie, only PyTorch's own top-k picks the same items as RecBole does.
        pick: Any = torch.topk if self.model.type == ModelType.TRADITIONAL else top_k
        shard = Shard.current()
        held_out = loader.held_out
        own = loader.with_held_out(held_out.restricted(shard.of(len(held_out.users))))
        items = [held_out.users.new_empty(0, k)]
        held_out_scores = [torch.empty(0, device=self.device)]
        for batch in progress_bar(own, "Evaluate", show_progress):
            scores = score(batch)[1].to(self.device)
            items.append(pick(scores, k)[1])
            held_out_scores.append(
                scores_at_held_out(held_out, batch.interaction.users, scores).float()
            )
        return shard.concatenate(torch.cat(items)), shard.concatenate(torch.cat(held_out_scores))


def adapt_stock_trainer(trainer: Trainer) -> None:
    """Have one of RecBole's own trainers evaluate our loaders, which size their own batches."""
    trainer.eval_collector = SignedCollector(trainer.config)
    trainer.test_batch_size = trainer.test_batch_size or PAIRS_AT_ONCE
