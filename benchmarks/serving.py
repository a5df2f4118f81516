"""Serving on a CPU: each kind of request, beside `implicit` where it has one of that kind.

    python benchmarks/serving.py --timed ratings.csv purchases.csv --large 10

A timed file has the columns user, item, time and perhaps rating. An items.csv beside it is its
catalogue. Times are medians, in milliseconds.
"""

import os
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import http_load
import numpy as np
from common import command, dataset_parser, in_new_process, read_split, read_timed, seconds
from epochs import our_evaluation
from generator import generate
from peers import ALS, score_lists
from threadpoolctl import threadpool_limits

import recbole_pane

EVENTS = 20
RATE = 200


def show(label, work, repeats, peer=None):
    work()
    line = f"  {label}: {1e3 * seconds(work, repeats):.2f}"
    if peer is not None:
        with threadpool_limits(1, "blas"):
            on_one_thread = seconds(peer, repeats)
        line += f", implicit {1e3 * min(on_one_thread, seconds(peer, repeats)):.2f}"
    print(line, flush=True)


def known_users(ratings, path):
    """Returns the model and ALS."""
    model = recbole_pane.Recommender.load(path, "cpu")
    als = ALS(ratings.assign(rating=ratings.get("rating", 5)), 3.5, 1.5, 30).fit()
    everyone = np.arange(len(als.users))
    show("all users", model.recommend, 9, lambda: als.model.recommend(everyone, als.rated))
    users, numbers = cycle(als.users.tolist()), cycle(everyone.tolist())

    def one_of_als():
        number = next(numbers)
        als.model.recommend(number, als.rated[number])

    show("one known user", lambda: model.recommend(next(users)), 900, one_of_als)
    show("similar", partial(model.similar, als.items[0]), 900, partial(als.model.similar_items, 0))
    wall, _ = command("recbole-pane", "recommend", path, f"--users={als.users[0]}")
    print(f"  the command recommend --users: {1e3 * wall:.0f}")
    return model, als


def accuracy_of_new_users(model, ratings, test):
    def ndcg(lists):
        return score_lists(lists, test, 3.5, 10)["ndcg"]

    tenth = ratings["user"].drop_duplicates().sample(frac=0.1, random_state=0)
    is_new = ratings["user"].isin(tenth)
    served = recbole_pane.fit(ratings[~is_new], use_gpu=False).recommend(history=ratings[is_new])
    trained = ndcg(model.recommend(tenth))
    print(f"  nDCG@10 of a tenth as new users: {ndcg(served):.4f}; when trained on: {trained:.4f}")


def histories(model, als, ratings):
    user = als.users[len(als.users) // 2]
    events = ratings.tail(EVENTS).assign(time=ratings["time"].max() + 1 + np.arange(EVENTS))
    row = als.rated[len(als.users) // 2]
    peer = partial(als.model.recommend, 0, row, recalculate_user=True)
    for who, history in (("new", events.assign(user="new")), ("known", events.assign(user=user))):
        for form, table in (("dicts", history.to_dict("records")), ("a DataFrame", history)):
            request = partial(model.recommend, history=table, scenario="next")
            show(f"next, {EVENTS} events of a {who} user, as {form}", request, 200, peer)
            peer = None


def filters(model, user):
    kinds = model.info()["catalogue"]["columns"]
    shapes = [{"new_items": 2}]
    for column in [name for name in kinds if kinds[name] == "category"][:1]:
        shapes += [{"at_most": {column: most}} for most in (4, 2)]
    for options in shapes:
        show(f"all users, {options}", partial(model.recommend, **options), 5)
        show(f"one user, {options}", partial(model.recommend, user, **options), 300)


def load_and_serve(path):
    load = recbole_pane.Recommender.load
    return seconds(lambda: load(path, "cpu").recommend(1))


def large(millions, path):
    n_ratings = round(millions * 1e6)
    ratings = generate(n_ratings // 50, n_ratings // 100, n_ratings)
    ratings["time"] = np.random.default_rng(0).integers(1.5e9, 1.6e9, n_ratings)
    recbole_pane.fit(ratings, path, epochs=1, eval_step=0, use_gpu=False)
    times = [in_new_process(load_and_serve, path) for _ in range(5)]
    print(f"  load, and serve one user, in a new process: {1e3 * np.median(times):.0f}")


def main():
    parser = dataset_parser(__doc__, "ml-1m-fold1")
    parser.add_argument("--timed", nargs="*", default=[], type=Path, metavar="FILE")
    parser.add_argument("--large", type=float, metavar="MILLIONS", help="of generated ratings")
    parser.add_argument("--accuracy", action="store_true", help="of new users too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = os.fspath(Path(folder, "model.npz"))
        print(arguments.dataset)
        ratings, test = read_split(arguments)
        recbole_pane.fit(ratings, path, use_gpu=False)
        model, _ = known_users(ratings, path)
        print(f"  a run's test evaluation: {1e3 * our_evaluation(arguments):.1f}")
        if arguments.accuracy:
            accuracy_of_new_users(model, ratings, test)
        for file in arguments.timed:
            print(file)
            ratings = read_timed(file)
            items = next(file.parent.glob("items.csv"), None)
            recbole_pane.fit(ratings, path, items=items, use_gpu=False)
            model, als = known_users(ratings, path)
            histories(model, als, ratings)
            if items:
                filters(model, als.users[0])
            print("  next, over HTTP: ", end="", flush=True)
            # It pins itself to some cores.
            in_new_process(http_load.run, path, RATE, 10 * RATE, EVENTS)
        if arguments.large:
            print(f"{arguments.large:g} million ratings")
            large(arguments.large, path)


if __name__ == "__main__":
    main()
