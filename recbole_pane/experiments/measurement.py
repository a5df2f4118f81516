"""One run of a comparison: all that the tables and plots need from it, as plain data."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil
import pyarrow as pa
import torch

from recbole_pane.allocator import release_freed_memory
from recbole_pane.data.eval_loaders import RankingLoader
from recbole_pane.evaluation.filter_choice import judge_filters
from recbole_pane.evaluation.held_out_scores import disinterest_by_sign
from recbole_pane.evaluation.metrics import PER_USER
from recbole_pane.evaluation.ranking import per_user_metrics
from recbole_pane.experiments.job import Job
from recbole_pane.settings.layers import usual_k
from recbole_pane.training.trainer import PaneTrainer

_GAMMAS = (0, 0.25, 0.5, 1, 2, 3, 4, 6, 8)
_BINS = 40


def measure_run(job: Job, parts: list[Any], threads: int | None = None) -> dict[str, Any]:
    if threads:
        torch.set_num_threads(threads)
    device, curve = job.config()["device"], []
    with _peak_memory(device) as peak:
        start = time.perf_counter()
        trainer, loaders = job.trainer(parts)
        _, valid_result = trainer.fit(
            loaders.train,
            loaders.valid,
            verbose=False,
            saved=not isinstance(trainer, PaneTrainer),
            callback_fn=lambda _, score: curve.append([time.perf_counter() - start, score]),
        )
        trained = time.perf_counter()
        result = trainer.evaluate(loaders.test)
        seconds = {"train_seconds": trained - start, "test_seconds": time.perf_counter() - trained}
    record = {
        "test": result,
        "valid": valid_result,
        "curve": curve,
        "costs": seconds | {"memory_mb": peak[0] / 1e6},
    }
    if isinstance(trainer, PaneTrainer) and isinstance(loaders.test, RankingLoader):
        record |= _details(trainer, loaders.test)
    return record


def _details(trainer: PaneTrainer, test: RankingLoader) -> dict[str, Any]:
    users, config = test.held_out.users.cpu(), trainer.config
    per_user = per_user_metrics(trainer.hits(test), config)
    details: dict[str, Any] = {
        "users": pa.array(test.dataset.id2token(test.uid_field, users.numpy()), pa.string()),
        "activity": test.dataset.train_rows.users.bincount(minlength=test.dataset.user_num)[users],
        "per_user": {name: values.float().cpu() for name, values in per_user.items()},
    }
    if not config["signed"]:
        return details
    model, k = trainer.model, usual_k(config["topk"])
    by_sign = [scores.float().cpu() for scores in disinterest_by_sign(model, test.held_out)]
    sample = torch.cat(by_sign)
    low, high = sample[:: 1 + len(sample) // 10**6].quantile(torch.tensor([0.002, 0.998])).tolist()
    edges = torch.linspace(low, high if high > low else low + 1, _BINS + 1)
    details["disinterest"] = [edges, *(torch.histogram(scores, edges).hist for scores in by_sign)]
    if getattr(model, "has_tunable_filter", False):
        # For the report alone: nothing is chosen by it.
        rules = [replace(model.filter, gamma=gamma) for gamma in _GAMMAS]
        details["tightening"] = [
            [
                rule.gamma,
                *(float(PER_USER[name](hits)[:, k - 1].mean()) for name in ("dislike", "ndcg")),
            ]
            for rule, hits in zip(rules, judge_filters(model, test, rules), strict=True)
        ]
    return details


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Of a GPU's tensors, or else of the whole process."""
    release_freed_memory()
    peak, process, has_ended = [0], psutil.Process(), threading.Event()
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

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        has_ended.set()
        watcher.join()
