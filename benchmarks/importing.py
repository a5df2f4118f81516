"""Time the import of a log of events, beside pandas reading it and grouping it by pair."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import seconds

from recbole_pane.data.importing import import_ratings

SHARES = {"view": 0.8, "purchase": 0.1, "thumbs_up": 0.05, "hide": 0.05}


def make_log(n_events, has_text):
    """Events in time order, about two to a pair, with a long tail of items."""
    random = np.random.default_rng(0)
    n_pairs = n_events // 2
    users = random.integers(0, n_events // 50, n_pairs)
    items = (random.random(n_pairs) ** 3 * (n_events // 200)).astype(np.int64)
    pairs = random.integers(0, n_pairs, n_events)
    log = pd.DataFrame(
        {
            "user": users[pairs],
            "item": items[pairs],
            "event": random.choice(list(SHARES), n_events, p=list(SHARES.values())),
            "time": 1_700_000_000 + np.sort(random.integers(0, 10**7, n_events)),
        }
    )
    if has_text:
        log["user"] = "u" + log["user"].astype(str)
        log["item"] = "sku-" + log["item"].astype(str)
        log["time"] = pd.to_datetime(log["time"], unit="s")
    return log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--text", action="store_true", help="ids as text, and times as dates")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        make_log(arguments.events, arguments.text).to_csv(path, index=False)
        baseline = seconds(
            lambda: pd.read_csv(path).groupby(["user", "item"]).last(), arguments.repeats
        )
        ours = seconds(lambda: import_ratings(path, "log", folder), arguments.repeats)
    print(f"pandas {baseline:.2f} s, import {ours:.2f} s, ratio {ours / baseline:.2f}")


if __name__ == "__main__":
    main()
