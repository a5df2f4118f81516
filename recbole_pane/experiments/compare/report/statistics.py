"""Means, spreads, paired tests, and results for groups of users."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from recbole.evaluator.register import smaller_metrics
from scipy import stats

from recbole_pane.experiments.compare.outcome import Record, Records, Run
from recbole_pane.experiments.compare.report.frames import results_frame, user_values, users_frame

COSTS = ["train_seconds", "test_seconds", "memory_mb"]
_COLUMNS = ["model", "metric", "runs", "mean", "std", "against", "p", "p_holm", "samples"]
_ACTIVITY_GROUPS = 4


def is_smaller_better(metric: str) -> bool:
    return metric in COSTS or metric.partition("@")[0] in smaller_metrics


def summarise(records: Records) -> pd.DataFrame:
    """A row for each model and metric, with a test of whether it beats the best other model."""
    results = results_frame(records)
    n_runs = results["model"].value_counts()
    distinct = _without_reruns(records)
    samples = results_frame(distinct)
    by_user = _means_by_user(distinct)
    pieces = []
    for metric in results.columns.drop(list(Run._fields)):
        source = results if metric in COSTS else samples
        piece = source.groupby("model", sort=False)[metric].agg(["mean", "std", "size"])
        piece = piece.rename(columns={"size": "samples"}).assign(metric=metric, runs=n_runs)
        if metric not in COSTS:
            piece = piece.join(_tests(metric, piece["mean"], samples, by_user))
        pieces.append(piece.reset_index())
    if not pieces:
        return pd.DataFrame(columns=_COLUMNS)
    return pd.concat(pieces, ignore_index=True).reindex(columns=_COLUMNS)


def _without_reruns(records: Records) -> Records:
    """Where every seed gave a model the same figures on a fold, its first run stands for all."""
    by_fold: dict[tuple[str, int], list[Run]] = {}
    for run in records:
        by_fold.setdefault((run.model, run.fold), []).append(run)
    reruns: set[Run] = set()
    for runs in by_fold.values():
        figures = pd.DataFrame([records[run]["test"] for run in runs])
        if len(figures.drop_duplicates()) == 1:
            reruns.update(runs[1:])
    return {run: record for run, record in records.items() if run not in reruns}


def _means_by_user(records: Records) -> dict[str, pd.DataFrame]:
    """For each model that has figures for users, each user's mean over its runs."""
    users = users_frame(records).drop(columns=["seed", "fold", "activity"])
    return {
        str(model): own.drop(columns="model").groupby("user_id").mean().dropna(axis=1, how="all")
        for model, own in users.groupby("model", sort=False)
    }


def _tests(
    metric: str, means: pd.Series, samples: pd.DataFrame, by_user: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    smaller_is_better = is_smaller_better(metric)
    ranked = means.dropna().sort_values(ascending=smaller_is_better, kind="stable").index
    rows = {}
    for model in ranked if len(ranked) > 1 else []:
        rival = ranked.drop(model)[0]
        if all(metric in by_user.get(each, ()) for each in (model, rival)):
            pair = by_user[model][metric], by_user[rival][metric]
        else:
            pair = _paired_runs(samples, metric, model, rival)
        rows[model] = [rival, paired_p(*pair, smaller_is_better)]
    tests = pd.DataFrame.from_dict(rows, orient="index", columns=["against", "p"])
    p_values = tests["p"].to_numpy(float)
    return tests.assign(p=p_values, p_holm=holm(p_values))


def _paired_runs(
    samples: pd.DataFrame, metric: str, model: str, rival: str
) -> tuple[pd.Series, pd.Series]:
    """The two models' values for each fold or, where they share one fold, for each seed."""
    pair = samples[samples["model"].isin([model, rival])]
    unit = "fold" if pair["fold"].nunique() > 1 else "seed"
    table = pair.pivot_table(metric, unit, "model")
    for label in (model, rival):
        if unit == "seed" and table[label].count() == 1:
            # A model that gives one result meets each of the other's seeds with it.
            table[label] = table[label].mean()
    return table[model], table[rival]


def paired_p(own: pd.Series, rival: pd.Series, smaller_is_better: bool) -> float:
    """One-sided paired t-test of "`own` is better than `rival`", paired by their index.

    It is NaN where the gains have no spread to judge them by.
    """
    gains = (rival - own if smaller_is_better else own - rival).dropna().astype(float)
    if len(gains) < 2:
        return np.nan
    if not gains.any():
        return 1.0
    if np.allclose(gains, gains.iloc[0], rtol=1e-6, atol=0):
        return np.nan
    p_value = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    return float(max(p_value, np.finfo(float).tiny))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction over the `p_values` that are not NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted


def summaries_by_group(records: Records) -> dict[str, pd.DataFrame]:
    """`summarise` for known and for new users; nothing if every user has training rows."""
    detailed = {run: record for run, record in records.items() if "per_user" in record}
    if all(record["activity"].all() for record in detailed.values()):
        return {}
    return {
        name: summarise({run: _of_users(record, are_new) for run, record in detailed.items()})
        for name, are_new in (("known", False), ("new", True))
    }


def _of_users(record: Record, are_new: bool) -> Record:
    keep = (record["activity"] == 0) == are_new
    group = {
        "users": record["users"].filter(keep.numpy()),
        "activity": record["activity"][keep],
        "per_user": {name: values[keep] for name, values in record["per_user"].items()},
    }
    means = user_values(group).drop(columns="activity").astype(float).mean()
    return group | {"test": means.to_dict(), "costs": {}}


def by_activity(records: Records, metric: str) -> pd.DataFrame | None:
    """Each model's `metric` for quartiles of known users, by their number of training ratings."""
    users = users_frame(records).query("activity > 0")
    if metric not in users or users.empty:
        return None
    quantiles = np.arange(1, _ACTIVITY_GROUPS) / _ACTIVITY_GROUPS
    cuts = np.unique(np.quantile(users["activity"], quantiles))
    users = users.assign(group=np.searchsorted(cuts, users["activity"]))
    ranges = users.groupby("group")["activity"].agg(
        lambda counts: f"{counts.min()} to {counts.max()} ratings"
    )
    table = users.pivot_table(metric, "model", "group", sort=False)
    return table.sort_index(axis=1).rename(columns=ranges)
