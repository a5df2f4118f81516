"""Each model's means and spreads, for all users and for groups of them."""

import numpy as np
import pandas as pd
from recbole.evaluator.register import smaller_metrics

from recbole_pane.experiments.compare.outcome import Record, Records, Run
from recbole_pane.experiments.compare.report.frames import user_values, users_frame
from recbole_pane.experiments.compare.report.significance import (
    Difference,
    Sample,
    difference_between,
    holm,
)

COSTS = ["train_seconds", "test_seconds", "memory_mb"]
_COLUMNS = [
    *("model", "metric", "runs", "mean", "std"),
    *("against", *Difference._fields, "p_holm", "samples", "users"),
]
_ACTIVITY_GROUPS = 4


def is_smaller_better(metric: str) -> bool:
    return metric in COSTS or metric.partition("@")[0] in smaller_metrics


def summarise(records: Records) -> pd.DataFrame:
    """A row for each model and metric, with its difference from the first model."""
    by_model: dict[str, dict[Run, Record]] = {}
    for run, record in records.items():
        by_model.setdefault(run.model, {})[run] = record
    users = {model: users_frame(runs) for model, runs in by_model.items()}
    names = (name for record in records.values() for name in (*record["test"], *record["costs"]))
    rows = []
    for metric in dict.fromkeys(names):
        samples = {model: _sample(runs, users[model], metric) for model, runs in by_model.items()}
        first = next(iter(samples))
        for model, sample in samples.items():
            row = {"model": model, "metric": metric} | _figures(sample, by_model[model], metric)
            if model != first and metric not in COSTS:
                row |= {"against": first} | difference_between(sample, samples[first])._asdict()
            rows.append(row)
    summary = pd.DataFrame(rows, columns=_COLUMNS).astype({"p": float})
    p_values = summary.groupby("metric")["p"]
    return summary.assign(p_holm=p_values.transform(lambda each: holm(each.to_numpy())))


def _sample(runs: Records, users: pd.DataFrame, metric: str) -> Sample:
    values = {
        (run.fold, run.seed): (record["test"] | record["costs"]).get(metric)
        for run, record in runs.items()
    }
    by_run = pd.Series(values, dtype=float).rename_axis(["fold", "seed"])
    by_user = users.groupby("user_id")[metric].mean().astype(float) if metric in users else None
    return Sample(by_run, by_user, any(record["depends_on_seed"] for record in runs.values()))


def _figures(sample: Sample, runs: Records, metric: str) -> dict[str, float]:
    values = sample.by_run
    if metric not in COSTS:
        # Where every seed gave the same figure on a fold, its first run stands for all.
        is_constant = values.groupby("fold").transform("nunique") <= 1
        values = values[~(is_constant & values.index.get_level_values("fold").duplicated())]
    n_users = max(record["n_users"] for record in runs.values())
    return {
        "runs": len(runs),
        "mean": values.groupby("fold").mean().mean(),
        "std": values.std(),
        "samples": len(values),
        "users": n_users if sample.by_user is None else sample.by_user.count(),
    }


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
    return {**record, **group, "test": means.to_dict(), "costs": {}, "n_users": int(keep.sum())}


def by_activity(records: Records, metric: str) -> pd.DataFrame:
    """Each model's `metric` for quartiles of known users, by their number of training ratings.

    The columns are each quartile's range of ratings, and its number of users.
    """
    users = users_frame(records).query("activity > 0")
    if metric not in users or users.empty:
        return pd.DataFrame()
    users = users.dropna(subset=metric)
    quantiles = np.arange(1, _ACTIVITY_GROUPS) / _ACTIVITY_GROUPS
    cuts = np.unique(np.quantile(users["activity"], quantiles))
    users = users.assign(group=np.searchsorted(cuts, users["activity"]))
    groups = users.groupby("group")
    ranges = groups["activity"].agg(lambda counts: f"{counts.min()} to {counts.max()} ratings")
    table = users.pivot_table(metric, "model", "group", sort=False).sort_index(axis=1)
    return table.set_axis(pd.MultiIndex.from_arrays([ranges, groups["user_id"].nunique()]), axis=1)
