"""One run of a comparison: all that the tables and plots need from it, as plain data."""

import copy
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import torch
from recbole.data.dataset import Dataset
from recbole.trainer import Trainer
from recbole.utils import ModelType
from torch import nn

from recbole_pane.data.signs import DISLIKE, LIKE
from recbole_pane.errors import PaneError
from recbole_pane.evaluation.evaluator import EvaluatingTrainer, Judgement, judge_ranker
from recbole_pane.experiments.compare.bias_filtered import BiasFiltered
from recbole_pane.experiments.job import Job
from recbole_pane.models.hooks import Hooks, hooks_of
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking.metrics import per_user
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.settings.defaults import usual_k
from recbole_pane.system.allocator import release_freed_memory
from recbole_pane.training.trainer import PaneTrainer

_GAMMAS = (0, 0.25, 0.5, 1, 2, 3, 4, 6, 8)
_BINS = 40
_ALL_PLACES = 15


class _Validation(NamedTuple):
    epoch: int
    seconds: float
    score: float


def measure_run(
    job: Job, parts: list[Dataset], keep: Collection[str] = (), threads: int | None = None
) -> dict[str, Any]:
    """Train and test once. `keep` may ask the record to hold "lists" and "models"."""
    if threads:
        torch.set_num_threads(threads)
    validations: list[_Validation] = []
    with _peak_memory(job.effective.device) as peak, TemporaryDirectory() as scratch:
        start = time.perf_counter()
        trainer, loaders = job.trainer(parts)
        model_file = Path(scratch, "model.npz")
        trainer.saved_model_file = str(model_file)

        def on_validation(epoch: int, score: float) -> None:
            validations.append(_Validation(epoch + 1, time.perf_counter() - start, score))

        control = BiasFiltered(trainer, parts[0]) if job.controls.bias_filter else None
        is_ours = isinstance(trainer, PaneTrainer)
        saved = "models" in keep or not is_ours
        with control.chosen_on(loaders.valid, parts) if control else nullcontext():
            trainer.fit(
                loaders.train, loaders.valid, verbose=False, saved=saved, callback_fn=on_validation
            )
        trained = time.perf_counter()
        evaluator = _unrounded_evaluator(trainer, control or trainer.model)
        if loaders.test and (control or is_ours):
            result = evaluator.measure(loaders.test)
        else:
            trainer.evaluator = evaluator.evaluator
            result = trainer.evaluate(loaders.test)
        if not result:
            raise PaneError("The test part is empty.")
        seconds = {"train_seconds": trained - start, "test_seconds": time.perf_counter() - trained}
        kept = {"models": model_file.read_bytes()} if "models" in keep else {}
    # RecBole counts the model that lists at random among those that are not trained.
    is_solved = trainer.model.type == ModelType.TRADITIONAL and job.effective.model != "Random"
    record: dict[str, Any] = {
        "test": result,
        "curve": [[each.seconds, each.score] for each in validations],
        "costs": seconds | {"memory_mb": peak[0] / 1e6},
        "training": _training(trainer, hooks_of(evaluator.model), validations),
        "depends_on_seed": not is_solved,
        "n_users": len(parts[2].inter_feat[parts[2].uid_field].unique()),
    }
    if isinstance(loaders.test, RankingLoader):
        record |= _details(evaluator, loaders.test)
        if "lists" in keep:
            record["lists"] = _lists(evaluator, loaders.test)
    return record | kept


def _unrounded_evaluator(trainer: Trainer, model: nn.Module) -> EvaluatingTrainer:
    config = copy.copy(trainer.config)
    config.final_config_dict = config.final_config_dict | {"metric_decimal_place": _ALL_PLACES}
    evaluator = EvaluatingTrainer(config, model)
    # It has counted the training rows, for the metrics of popularity.
    evaluator.eval_collector = trainer.eval_collector
    return evaluator


def _training(
    trainer: Trainer, hooks: Hooks, validations: list[_Validation]
) -> dict[str, float | None]:
    """The chosen epoch, whether `epochs` ended the run before its stopping rule did, and γ."""
    gamma = hooks.rule.gamma if _has_calibrated_filter(hooks) else None
    if trainer.model.type == ModelType.TRADITIONAL or not validations:
        return {"best_epoch": None, "at_cap": None, "gamma": gamma}
    if isinstance(trainer, PaneTrainer):
        best_epoch = trainer.progress.best_epochs
    else:
        sign = 1 if trainer.valid_metric_bigger else -1
        best_epoch = max(reversed(validations), key=lambda each: sign * each.score).epoch
    at_cap = validations[-1].epoch + trainer.eval_step > trainer.epochs
    return {"best_epoch": best_epoch, "at_cap": at_cap, "gamma": gamma}


@torch.no_grad()
def _lists(evaluator: EvaluatingTrainer, test: RankingLoader) -> dict[str, object]:
    """A row of item numbers for each test user, and the items' ids."""
    items, _ = evaluator._lists_from_model(test, max(evaluator.evaluation.topk), False)
    return {"items": items.int().cpu(), "ids": test.dataset.data.items.text_array}


def _details(evaluator: EvaluatingTrainer, test: RankingLoader) -> dict[str, Any]:
    settings = evaluator.evaluation
    judgement = evaluator.judge(test)
    dataset = test.dataset
    users = test.held_out.users.cpu()
    values = judgement.per_user(settings.metric_names, settings.topk)
    details: dict[str, Any] = {
        "users": pa.array(dataset.id2token(test.uid_field, users.numpy()), pa.string()),
        "activity": dataset.train_rows.users.bincount(minlength=dataset.user_num)[users],
        "per_user": {name: each.float().cpu() for name, each in values.items()},
    }
    if not dataset.protocol.signed:
        return details
    details["disinterest"] = _histograms(judgement)
    hooks = hooks_of(evaluator.model)
    ranker = hooks.ranker()
    if ranker is not None and _has_calibrated_filter(hooks) and test.held_out.dislikes.sizes.any():
        details["tightening"] = _tightening(ranker, test, usual_k(settings.topk))
    return details


def _has_calibrated_filter(hooks: Hooks) -> bool:
    has_filter = "delta" in hooks.open_choices or hooks.rule.delta is not None
    return has_filter and hooks.rule.calibrated


def _histograms(judgement: Judgement) -> list[torch.Tensor]:
    """The bins' edges, and the counts of the held-out likes' and dislikes' disinterest."""
    scores = judgement.disinterest.float().cpu()
    signs = judgement.held_out.signed_rows.signs.cpu()
    sample = scores[:: 1 + len(scores) // 10**6]
    low, high = sample.quantile(torch.tensor([0.002, 0.998])).tolist()
    edges = torch.linspace(low, high if high > low else low + 1, _BINS + 1)
    return [
        edges,
        *(torch.histogram(scores[signs == sign], edges).hist for sign in (LIKE, DISLIKE)),
    ]


def _tightening(ranker: Ranker, test: RankingLoader, k: int) -> list[list[float]]:
    """γ, Dislike@k and nDCG@k. For the report alone: nothing is chosen by it."""
    points = []
    for gamma in _GAMMAS:
        hits = judge_ranker(
            Ranker(ranker.scorer, replace(ranker.rule, gamma=gamma)), test.held_out, k
        )
        means = (float(per_user(name, hits)[:, k - 1].nanmean()) for name in ("dislike", "ndcg"))
        points.append([gamma, *means])
    return points


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Of a GPU's tensors, or else of the whole process."""
    release_freed_memory()
    peak = [0]
    process = psutil.Process()
    has_ended = threading.Event()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield peak
        peak[0] = torch.cuda.max_memory_allocated(device)
        return

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss)
            if has_ended.wait(0.05):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        has_ended.set()
        watcher.join()
