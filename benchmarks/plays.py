"""A log of play counts, fitted with its counts and without them: nDCG@10 on test.csv."""

import argparse
from pathlib import Path

import pandas as pd
from common import print_figures
from peers import score_lists

import recbole_pane


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="train.csv and test.csv: user, item and plays")
    folder = parser.parse_args().folder
    train = pd.read_csv(folder / "train.csv")
    test = pd.read_csv(folder / "test.csv").assign(rating=1)
    models = {
        "PANEGNN, `--count plays`": recbole_pane.fit(train, count="plays"),
        "PANEGNN, every row a plain like": recbole_pane.fit(train.drop(columns="plays")),
        "Pop": recbole_pane.fit(train, model="Pop", count="plays"),
    }
    figures = {name: score_lists(each.recommend(), test, 1, 10) for name, each in models.items()}
    print_figures(pd.DataFrame(figures).T[["recall", "ndcg"]])


if __name__ == "__main__":
    main()
