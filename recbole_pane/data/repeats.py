"""A repeated (user, item) pair keeps its latest rating."""

import numpy as np
import pandas as pd


def superseded(users: pd.Series, items: pd.Series, times: pd.Series | None) -> np.ndarray:
    """Which rows have a later one for the same pair: later in time, or else later in the file."""
    keys = (users.cat.codes.to_numpy().astype(np.int64) << 31) + items.cat.codes.to_numpy()
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    result = np.zeros(len(keys), dtype=bool)
    if len(repeated):
        rows = np.flatnonzero(pd.Series(keys).isin(repeated))
        if times is not None:
            rows = rows[np.argsort(np.nan_to_num(times.to_numpy()[rows], nan=-np.inf), stable=True)]
        result[rows] = pd.Series(keys[rows]).duplicated(keep="last")
    return result
