"""An IGMC model on another data set, with no retraining, beside user and item biases.

The history is that data set's training and validation rows. The biases' two penalties are chosen
on its validation rows.
"""

import json
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from common import dataset_parser, job_for, print_figures

from recbole_pane import RatingPredictor


def as_frame(part):
    rows = part.rows
    return pd.DataFrame({"user": rows.users, "item": rows.items, "rating": rows.ratings})


def by_biases(history, pairs, penalties):
    mean, biases = history["rating"].mean(), {"user": pd.Series(), "item": pd.Series()}

    def bias(frame, side):
        return frame[side].map(biases[side]).astype(float).fillna(0)

    for _ in range(15):
        for side, other, penalty in zip(("item", "user"), ("user", "item"), penalties, strict=True):
            groups = (history["rating"] - mean - bias(history, other)).groupby(history[side])
            biases[side] = groups.sum() / (groups.size() + penalty)
    predicted = mean + bias(pairs, "user") + bias(pairs, "item")
    return predicted.clip(history["rating"].min(), history["rating"].max())


def rmse(predicted, pairs):
    return ((predicted.to_numpy() - pairs["rating"].to_numpy()) ** 2).mean() ** 0.5


def transferred(predictor, arguments):
    train, valid, test = map(as_frame, job_for(arguments, "IGMC").split())
    history, pairs = (train, valid) if arguments.valid else (pd.concat([train, valid]), test)
    penalties = min(
        product((1, 2, 5, 10, 20), repeat=2), key=lambda p: rmse(by_biases(train, valid, p), valid)
    )
    predict = partial(predictor.predict, pairs, history)
    return {
        "Transferred": rmse(predict()["rating"], pairs),
        "Uncalibrated": rmse(predict(calibrate=False)["rating"], pairs),
        "Biases": rmse(by_biases(history, pairs, penalties), pairs),
    }


def main():
    parser = dataset_parser(__doc__, "douban,flixster")
    parser.add_argument("result", type=Path, help="the result file of a run of IGMC")
    parser.add_argument("--valid", action="store_true", help="judge on the validation rows")
    arguments = parser.parse_args()
    predictor = RatingPredictor.load(json.loads(arguments.result.read_text())["model_file"])
    figures = {}
    for name in arguments.dataset.split(","):
        arguments.dataset = name
        figures[name] = transferred(predictor, arguments)
    print_figures(pd.DataFrame(figures).T)


if __name__ == "__main__":
    main()
