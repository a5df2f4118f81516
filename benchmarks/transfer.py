"""An IGMC model on another data set, with no retraining, beside user and item biases.

The history is that data set's training and validation rows. The biases' two penalties are chosen
on its validation rows.
"""

from functools import partial
from itertools import product

import pandas as pd
from common import dataset_parser, job_for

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


def main():
    parser = dataset_parser(__doc__, "douban")
    parser.add_argument("model", help="an IGMC model file")
    parser.add_argument("--valid", action="store_true", help="judge on the validation rows")
    arguments = parser.parse_args()
    train, valid, test = map(as_frame, job_for(arguments, "IGMC").split())
    history, pairs = (train, valid) if arguments.valid else (pd.concat([train, valid]), test)
    penalties = min(
        product((1, 2, 5, 10, 20), repeat=2), key=lambda p: rmse(by_biases(train, valid, p), valid)
    )
    predict = partial(RatingPredictor.load(arguments.model).predict, pairs, history)
    baseline = rmse(by_biases(history, pairs, penalties), pairs)
    print(
        f"{arguments.dataset} RMSE: biases {baseline:.4f} with penalties {penalties}; "
        f"IGMC {rmse(predict()['rating'], pairs):.4f}, "
        f"uncalibrated {rmse(predict(calibrate=False)['rating'], pairs):.4f}"
    )


if __name__ == "__main__":
    main()
