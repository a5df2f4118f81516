"""One run of a comparison: all that the tables and plots need from it, as plain data."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil
import pyarrow as pa
import torch
from recbole.data.dataset import Dataset
from recbole.trainer import Trainer

from recbole_pane.data.signs import DISLIKE, LIKE
from recbole_pane.evaluation.evaluator import EvaluatingTrainer, Judgement, judge_ranker
from recbole_pane.experiments.bias_filtered import BiasFiltered
from recbole_pane.experiments.job import Job
from recbole_pane.models.hooks import Hooks, hooks_of
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking.metrics import per_user
from recbole_pane.ranking.stage import Ranker
from recbole_pane.settings.layers import usual_k
from recbole_pane.system.allocator import release_freed_memory
from recbole_pane.training.session import Loaders
from recbole_pane.training.trainer import PaneTrainer

_GAMMAS = (0, 0.25, 0.5, 1, 2, 3, 4, 6, 8)
_BINS = 40


def measure_run(job: Job, parts: list[Dataset], threads: int | None = None) -> dict[str, Any]:
    if threads:
        torch.set_num_threads(threads)
    curve = []
    with _peak_memory(job.config()["device"]) as peak:
        start = time.perf_counter()
        trainer, loaders = job.trainer(parts)

        def fit() -> dict[str, float] | None:
            return trainer.fit(
                loaders.train,
                loaders.valid,
                verbose=False,
                saved=not isinstance(trainer, PaneTrainer),
                callback_fn=lambda _, score: curve.append([time.perf_counter() - start, score]),
            )[1]

        control = BiasFiltered(trainer, parts[0]) if job.controls.bias_filter else None
        valid_result = _fit_with(control, trainer, fit, loaders, parts) if control else fit()
        trained = time.perf_counter()
        evaluator = EvaluatingTrainer(trainer.config, control or trainer.model)
        if control and loaders.test:
            result = evaluator.measure(loaders.test)
        else:
            result = trainer.evaluate(loaders.test)
        seconds = {"train_seconds": trained - start, "test_seconds": time.perf_counter() - trained}
    record = {"test": result, "valid": valid_result, "curve": curve}
    record["costs"] = seconds | {"memory_mb": peak[0] / 1e6}
    if result and isinstance(loaders.test, RankingLoader):
        record |= _details(evaluator, loaders.test)
    return record


def _fit_with(
    control: BiasFiltered,
    trainer: Trainer,
    fit: Callable[[], dict[str, float] | None],
    loaders: Loaders,
    parts: list[Dataset],
) -> dict[str, float] | None:
    """The control's rule is chosen before the model has trained on any validation row."""
    if trainer.config["refit"]:
        trainer.before_refit = lambda: control.choose_rule(loaders.valid)
        result = fit()
        control.take_rows(parts[0].with_valid(parts[1]))
        return result
    result = fit()
    if not isinstance(trainer, PaneTrainer):
        trainer.evaluate(loaders.valid)  # which takes RecBole's trainers back to their best epoch
    control.choose_rule(loaders.valid)
    return result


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
