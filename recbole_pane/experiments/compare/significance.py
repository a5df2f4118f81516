"""Whether two models differ by more than other users, seeds or folds would explain."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05


class Sample(NamedTuple):
    """One model's values of one metric."""

    by_run: pd.Series  # indexed by fold and seed
    by_user: pd.Series | None  # each user's mean over the runs, if the metric has one
    depends_on_seed: bool


class Difference(NamedTuple):
    """One model's mean less another's, its 95% interval, and the two-sided p of no difference."""

    difference: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def difference_between(own: Sample, other: Sample) -> Difference:
    """Welch's t-test, on the sum of two variances: from the choice of users, and from the runs.

    There is no test where a model that depends on its seed has run only once.
    """
    by_fold = (own.by_run.groupby("fold").mean() - other.by_run.groupby("fold").mean()).dropna()
    mean = float(by_fold.mean())
    if len(by_fold) > 1:
        spreads = [by_fold]
    else:
        spreads = [
            each.by_run[each.by_run.index.isin(by_fold.index, "fold")]
            for each in (own, other)
            if each.depends_on_seed
        ]
    if own.by_user is not None and other.by_user is not None:
        spreads.append((own.by_user - other.by_user).dropna())
    if not spreads or min(map(len, spreads)) < 2:
        return Difference(mean)

    variances = np.array([values.var() / len(values) for values in spreads])
    error = np.sqrt(variances.sum())
    if error <= 1e-6 * abs(mean):
        return Difference(mean) if mean else Difference(0.0, 0.0, 0.0, 1.0)
    freedoms = np.array([len(values) - 1 for values in spreads])
    distribution = stats.t(error**4 / (variances**2 / freedoms).sum())
    margin = error * distribution.isf(LEVEL / 2)
    p_value = max(2 * distribution.sf(abs(mean) / error), np.finfo(float).tiny)
    return Difference(mean, mean - margin, mean + margin, p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction over the `p_values` that are not NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted
