"""Every command with its defaults, to the end of its job: seconds, and peak memory.

A source is a CSV file that starts with the columns user, item and rating, or generated ratings
such as dense:1 or sparse:0.1, in millions, which have times and a catalogue. Each command is a
new process, so its time includes start-up. The Python function's is that of the call alone.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import command, in_new_process, python
from http_load import first_answer_seconds

# Ratings for each user, and for each item.
SHAPES = {"dense": (150, 400), "sparse": (50, 100)}
_SLOW = ("run_recbole", "compare", "tune", "import", "IGMC predict")
_CALL = """
import time, recbole_pane as pane
pane.{name}
start = time.perf_counter()
pane.{call}
open({clock!r}, "w").write(str(time.perf_counter() - start))
"""


def write_files(folder, source):
    """Returns one of the users, and one of the items."""
    from generator import catalogue, generate, with_times

    shape, _, millions = source.partition(":")
    if shape in SHAPES:
        n_ratings = round(float(millions) * 1e6)
        n_users, n_items = (max(1000, n_ratings // each) for each in SHAPES[shape])
        frame = with_times(generate(n_users, n_items, n_ratings))
        catalogue(n_items).to_csv(folder / "items.csv", index=False)
    else:
        frame = pd.read_csv(source)
    frame = frame.set_axis(["user", "item", "rating", *frame.columns[3:]], axis=1)
    later = frame.sample(frac=0.01, random_state=0)
    frame = frame.drop(later.index)
    known = later[later["user"].isin(frame["user"])]
    users = frame["user"].drop_duplicates()[:1000].repeat(100)
    items = frame["item"].sample(len(users), replace=True, random_state=0)
    tables = {
        "ratings": frame,
        "later": later,
        "new": frame[:5000].assign(user="new" + frame["user"][:5000].astype(str)),
        "pairs": known[["user", "item"]][:1000],
        "candidates": pd.DataFrame({"user": users.to_numpy(), "item": items.to_numpy()}),
        "few": frame[:20_000],
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return frame["user"].iloc[0], frame["item"].iloc[0]


def tasks(f, user, item, threshold):
    """For each: the command's words, and the same as a call. `f` is the folder."""
    flag = f"--like_threshold={threshold}"
    keyword = f"like_threshold={threshold}"
    data = f"--dataset=made --data_path={f}"
    model = f"{f}/model.npz"
    items = f"{f}/items.csv" if (f / "items.csv").exists() else None

    def served(words, call):
        name, *rest = words.split()
        return " ".join([name, model, *rest]), f"Recommender.load('{model}').{call}"

    return {
        "import": (
            f"import {f}/ratings.csv --name=made --data_path={f} {flag}",
            f"import_ratings('{f}/ratings.csv', 'made', '{f}', {keyword})",
        ),
        "fit": (
            f"fit {f}/ratings.csv --output={model} {flag} {f'--items={items}' if items else ''}",
            f"fit('{f}/ratings.csv', '{model}', items={items!r}, {keyword})",
        ),
        "update": served(
            f"update {f}/later.csv --output=m.npz", f"update('{f}/later.csv', 'm.npz')"
        ),
        "evaluate": served(f"evaluate {f}/later.csv", f"evaluate('{f}/later.csv')"),
        "recommend one": served(f"recommend --users {user}", f"recommend('{user}')"),
        "recommend all": served("recommend --all-users --output=o.csv", "recommend()"),
        "recommend new": served(
            f"recommend --history={f}/new.csv", f"recommend(history='{f}/new.csv')"
        ),
        "re-rank": served(
            f"recommend --candidates={f}/candidates.csv",
            f"recommend(candidates='{f}/candidates.csv')",
        ),
        "predict": served(f"predict --pairs={f}/pairs.csv", f"predict('{f}/pairs.csv')"),
        "similar": served(f"similar --to {item}", f"similar('{item}')"),
        "explain": served(f"explain --user={user}", f"explain('{user}')"),
        "info": served("info", "info()"),
        "export": served("export --output=v.npz", "export('v.npz')"),
        "IGMC predict": (
            f"predict {f}/igmc.npz --history={f}/ratings.csv --pairs={f}/pairs.csv",
            f"RatingPredictor.load('{f}/igmc.npz').predict('{f}/pairs.csv', '{f}/ratings.csv')",
        ),
        "run_recbole": (data, f"run('PANEGNN', 'made', data_path='{f}')"),
        "compare": (
            f"compare --models PANEGNN Pop --output=out {data}",
            f"compare(['PANEGNN', 'Pop'], 'made', 'out', data_path='{f}')",
        ),
        "tune": (
            f"tune --trials=2 --output=out {data}",
            f"tune('PANEGNN', 'made', 'out', trials=2, data_path='{f}')",
        ),
    }


def function_seconds(call, clock):
    name = call.partition("(")[0]
    python("-c", _CALL.format(name=name, call=call, clock=str(clock)))
    return float(clock.read_text())


def measure(source, folder, arguments):
    """For each task: the command's seconds, its peak GB, and perhaps the function's seconds."""
    user, item = in_new_process(write_files, folder, source)
    for task, (words, call) in tasks(folder, user, item, arguments.like_threshold).items():
        if task in arguments.skip:
            continue
        if task == "IGMC predict":
            untrained = [
                "--model=IGMC",
                "--epochs=0",
                "--eval_step=0",
                f"--output={folder}/igmc.npz",
            ]
            command("recbole-pane", "fit", folder / "few.csv", *untrained)
        program = "run_recbole" if task == "run_recbole" else "recbole-pane"
        figures = command(program, *words.split())
        if arguments.functions:
            figures = *figures, function_seconds(call, folder / "clock")
        yield task, figures
    if "serve" not in arguments.skip:
        yield "serve, to its first answer", [first_answer_seconds(folder / "model.npz", str(user))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=["sparse:1", "sparse:10"])
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--skip", nargs="*", default=_SLOW, metavar="TASK")
    parser.add_argument("--functions", action="store_true", help="time the Python calls too")
    arguments = parser.parse_args()
    for source in arguments.sources:
        print(f"{source}: the command's seconds, its peak GB, the function's seconds")
        with tempfile.TemporaryDirectory() as folder:
            for task, figures in measure(source, Path(folder), arguments):
                print(f"  {task}: {', '.join(f'{each:.2f}' for each in figures)}", flush=True)


if __name__ == "__main__":
    main()
