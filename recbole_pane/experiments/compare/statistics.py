"""Each model's means and spreads, from a frame of `runs` and one of each run's `users`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from recbole_pane.experiments.compare.significance import (
    Difference,
    Sample,
    difference_between,
    holm,
)

RUN = ["model", "seed", "fold"]
COSTS = ["train_seconds", "test_seconds", "memory_mb"]
_COLUMNS = [
    *("model", "metric", "runs", "mean", "std"),
    *("against", *Difference._fields, "p_holm", "samples", "users"),
]
_ACTIVITY_GROUPS = 4


def summarise(runs: pd.DataFrame, users: pd.DataFrame, metrics: Iterable[str]) -> pd.DataFrame:
    """A row for each model and each of the `metrics`, with its difference from the first model."""
    user_means = {
        model: own.drop(columns=RUN).groupby("user_id").mean().astype(float)
        for model, own in users.groupby("model")
    }
    rows = []
    for metric in metrics:
        first = None
        for model, own in runs.groupby("model", sort=False):
            by_run = own.set_index(["fold", "seed"])[metric].astype(float)
            by_user = user_means.get(model, pd.DataFrame()).get(metric)
            sample = Sample(by_run, by_user, bool(own["depends_on_seed"].any()))
            n_users = own["n_users"].max() if by_user is None else by_user.count()
            row = {"model": model, "metric": metric, "users": n_users} | _spread(by_run, metric)
            if first is None:
                first = sample
            elif metric not in COSTS:
                row["against"] = runs["model"].iloc[0]
                row |= difference_between(sample, first)._asdict()
            rows.append(row)
    summary = pd.DataFrame(rows, columns=_COLUMNS).astype({"p": float})
    p_values = summary.groupby("metric")["p"]
    return summary.assign(p_holm=p_values.transform(lambda each: holm(each.to_numpy())))


def _spread(by_run: pd.Series, metric: str) -> dict[str, float]:
    values = by_run
    if metric not in COSTS:
        # Where every seed gave the same figure on a fold, its first run stands for all.
        is_constant = values.groupby("fold").transform("nunique") <= 1
        values = values[~(is_constant & values.index.get_level_values("fold").duplicated())]
    mean = values.groupby("fold").mean().mean()
    return {"runs": len(by_run), "mean": mean, "std": values.std(), "samples": len(values)}


def summaries_by_group(runs: pd.DataFrame, users: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`summarise` for known and for new users; nothing if every user has training rows."""
    is_new = users["activity"] == 0
    if not is_new.any():
        return {}
    metrics = list(users.columns.drop([*RUN, "user_id", "activity"]))
    summaries = {}
    for name, group in (("known", users[~is_new]), ("new", users[is_new])):
        means = group.astype(dict.fromkeys(metrics, float)).groupby(RUN)[metrics].mean()
        of_group = runs.drop(columns=metrics, errors="ignore").join(means, on=RUN)
        summaries[name] = summarise(of_group.assign(n_users=0), group, metrics)
    return summaries


def by_activity(users: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each model's `metric` for quartiles of known users, by their number of training ratings.

    The columns are each quartile's range of ratings, and its number of users.
    """
    users = users.query("activity > 0")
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
