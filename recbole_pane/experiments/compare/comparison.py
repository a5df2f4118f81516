"""Several models on the same splits, seeds and candidates."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_pane.errors import PaneError
from recbole_pane.experiments.compare.entrants import Models, read_entrants
from recbole_pane.experiments.compare.report import write_report
from recbole_pane.experiments.compare.run_cache import Run, RunCache
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.tune.cluster import Share, ray_cluster
from recbole_pane.files import PathLike, check_writable
from recbole_pane.settings.config import ConfigFiles

_FOLD_MARK = "{fold}"


@dataclass(frozen=True)
class Comparison:
    results: pd.DataFrame  # as results.csv
    failures: dict[str, str]  # the reason for each run that failed


def compare(
    models: Models,
    dataset: str,
    output: PathLike,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    folds: int = 1,
    trials: int | None = None,
    ray: bool = False,
    ray_address: str | None = None,
    parallel: int | None = None,
    **settings: Any,
) -> Comparison:
    """Write results.csv, table.csv, table.md, table.tex and report.html to `output`.

    `models` lists "[LABEL=]MODEL[:name=value,…]", or maps labels to settings with a `model`.
    Finished runs are kept in `output`, and a later call does not repeat them.
    """
    if min(seeds, folds, 1 if trials is None else trials) < 1:
        raise PaneError("seeds, folds and trials must be at least 1.")
    folder, settings = Path(output), {**(config_dict or {}), **settings}
    check_writable(folder / "results.csv")
    entrants = read_entrants(models, dataset.replace(_FOLD_MARK, "1"), config_files, settings)
    config = next(iter(entrants.values())).config()
    if folds > 1 and _FOLD_MARK not in dataset and config["benchmark_filename"]:
        raise PaneError(
            f"{dataset} is already split. For ready folds, put {_FOLD_MARK} in the name."
        )
    with ExitStack() as stack:
        share = cache(
            lambda: stack.enter_context(ray_cluster(ray_address, parallel, config["use_gpu"]))
        )
        n_runs, on_ray = len(entrants) * seeds * folds, ray or ray_address
        run_cache = RunCache(
            folder / "runs", n_runs, config["show_progress"], share if on_ray else None
        )
        for fold in range(1, folds + 1):
            for label, job in entrants.items():
                runs = [Run(label, config["seed"] + n, fold) for n in range(seeds)]
                job = _on_fold(job, dataset, fold, folds)
                run_cache.start(
                    runs, job, partial(_tuned, folder=folder, trials=trials, share=share)
                )
        run_cache.wait()
    failures = {str(run): reason for run, reason in run_cache.failures.items()}
    order = list(entrants)
    records = dict(
        sorted(run_cache.records.items(), key=lambda entry: (order.index(entry[0].model), entry[0]))
    )
    return Comparison(write_report(folder, dataset, config, records, failures), failures)


def _on_fold(job: Job, dataset: str, fold: int, folds: int) -> Job:
    """Seeds vary the training alone: a split that moved would put tuned-on rows into a test."""
    config, job = job.config(), replace(job, dataset=dataset.replace(_FOLD_MARK, str(fold)))
    split = {"folds": folds, "fold": fold} if folds > 1 and _FOLD_MARK not in dataset else {}
    if "signed" not in config:
        if split:
            raise PaneError(f"folds are for general recommenders, and {job.model} is not one.")
        return job
    return job.with_settings(
        split
        | {"split_seed": config["seed"] if config["split_seed"] is None else config["split_seed"]}
    )


def _tuned(
    job: Job, parts: list[Any], folder: Path, trials: int | None, share: Callable[[], Share]
) -> Job:
    if trials is None:
        return job
    from recbole_pane.experiments.tune.sweep import Sweep, default_space

    if not default_space(job):
        return job
    place = folder / "tuning" / f"{job.model}-{job.identity(parts[:2])}"
    best, _ = Sweep(job, None, "bayes", trials).run(parts, place, lambda: nullcontext(share()))
    return job.with_settings(best.settings)
