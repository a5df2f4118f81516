"""Means, spreads, paired tests and results by activity."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from recbole.evaluator.register import smaller_metrics
from scipy import stats

# Each run's record, by (model, seed, fold).
Records = Mapping[Any, Mapping[str, Any]]

COSTS = ["train_seconds", "test_seconds", "memory_mb"]
_ACTIVITY_GROUPS = 4


def is_smaller_better(metric: str) -> bool:
    return metric in COSTS or metric.partition("@")[0] in smaller_metrics


def results_table(records: Records) -> pd.DataFrame:
    rows = [
        run._asdict() | record["test"] | {k: round(v, 2) for k, v in record["costs"].items()}
        for run, record in records.items()
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["model", "seed", "fold"])


def summary(records: Records) -> pd.DataFrame:
    """A row for each model and metric, with a test of whether it beats the best other model."""
    results, rows = results_table(records), []
    for metric in results.columns[3:]:
        by_model = results.groupby("model", sort=False)[metric]
        ranked = (
            by_model.mean()
            .dropna()
            .sort_values(ascending=is_smaller_better(metric), kind="stable")
            .index
        )
        units = None if metric in COSTS else _units(records, metric)
        for model, values in by_model:
            row = {
                "model": model,
                "metric": metric,
                "runs": len(values),
                "mean": values.mean(),
                "std": values.std(),
            }
            rival = next((other for other in ranked if other != model), None)
            if units is not None and rival is not None:
                p = paired_p(units[model], units[rival], is_smaller_better(metric))
                row |= {"against": rival, "p": p}
            rows.append(row)
    table = pd.DataFrame(rows, columns=["model", "metric", "runs", "mean", "std", "against", "p"])
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))


def _units(records: Records, metric: str) -> dict[str, pd.Series]:
    """What a test pairs: each user's mean over the runs or, where users have no value, the runs."""
    is_per_user = all(metric in record.get("per_user", {}) for record in records.values())
    pieces: dict[str, list[pd.Series]] = {}
    for run, record in records.items():
        values = (
            pd.Series(record["per_user"][metric].numpy(), record["users"].to_pandas())
            if is_per_user
            else pd.Series({f"{run.seed}-{run.fold}": record["test"][metric]})
        )
        pieces.setdefault(run.model, []).append(values.astype(float))
    return {model: pd.concat(each).groupby(level=0).mean() for model, each in pieces.items()}


def paired_p(own: pd.Series, rival: pd.Series, smaller_is_better: bool) -> float:
    """One-sided paired t-test of "own is better"."""
    gains = (rival - own if smaller_is_better else own - rival).dropna()
    if len(gains) < 2:
        return np.nan
    with warnings.catch_warnings(action="ignore"):
        return (
            float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue) if gains.any() else 1.0
        )


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction over the values that are not NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return adjusted


def by_activity(records: Records, metric: str) -> pd.DataFrame | None:
    """The metric for quartiles of users, by their number of training ratings."""
    frames = [
        pd.DataFrame(
            {
                "model": run.model,
                "activity": record["activity"].numpy(),
                "value": record["per_user"][metric].numpy(),
            }
        )
        for run, record in records.items()
        if metric in record.get("per_user", {})
    ]
    if not frames:
        return None
    users = pd.concat(frames, ignore_index=True)
    cuts = np.unique(
        np.quantile(users["activity"], np.arange(1, _ACTIVITY_GROUPS) / _ACTIVITY_GROUPS)
    )
    users["group"] = np.searchsorted(cuts, users["activity"])
    ranges = users.groupby("group")["activity"].agg(
        lambda counts: f"{counts.min()} to {counts.max()} ratings"
    )
    table = users.pivot_table("value", "model", "group", sort=False)
    return table.sort_index(axis=1).rename(columns=ranges)
