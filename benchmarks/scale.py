"""Every command and its Python function on generated ratings: seconds, and peak memory.

Each line is a new process. `command` includes start-up; `function` is the call alone.
"""

import argparse
import tempfile
from pathlib import Path

from common import command, in_new_process, python

_CALL = """
import time, pandas as pd, recbole_pane as pane
pane.{name}
start = time.perf_counter()
pane.{name}{rest}
open({clock!r}, "w").write(str(time.perf_counter() - start))
"""


def write_files(folder, n_ratings):
    from generator import generate

    frame = generate(max(2000, n_ratings // 150), max(1000, n_ratings // 400), n_ratings)
    frame.to_csv(folder / "ratings.csv", index=False)
    frame[:5000].assign(user_id=-frame["user_id"][:5000] - 1).to_csv(
        folder / "new.csv", index=False
    )
    frame.sample(1000, random_state=0).to_csv(folder / "pairs.csv", index=False)
    frame[:20_000].to_csv(folder / "few.csv", index=False)


def tasks(folder, epochs):
    """For each: the command's words, the function's name, and the rest of the call."""
    f, user = folder, "1"
    data, in_call = (
        f"--dataset=made --data_path={f} --epochs={epochs}",
        f"data_path='{f}', epochs={epochs}",
    )
    model, load = f"{f}/model.npz", f"('{f}/model.npz')"
    return {
        "import": (
            f"import {f}/ratings.csv --name=made --data_path={f}",
            "import_ratings",
            f"('{f}/ratings.csv', 'made', '{f}')",
        ),
        "run_recbole": (data, "run", f"('PANEGNN', 'made', {in_call})"),
        "fit": (
            f"fit {f}/ratings.csv --output={model} --epochs={epochs}",
            "fit",
            f"('{f}/ratings.csv', '{model}', epochs={epochs})",
        ),
        "recommend one": (
            f"recommend {model} --users {user}",
            "Recommender.load",
            f"{load}.recommend('{user}')",
        ),
        "recommend all": (
            f"recommend {model} --all-users --output=o.csv",
            "Recommender.load",
            f"{load}.recommend()",
        ),
        "recommend new": (
            f"recommend {model} --history={f}/new.csv",
            "Recommender.load",
            f"{load}.recommend(history='{f}/new.csv')",
        ),
        "explain": (
            f"explain {model} --user={user}",
            "Recommender.load",
            f"{load}.explain('{user}')",
        ),
        "export": (f"export {model} --output=v.npz", "Recommender.load", f"{load}.export('v.npz')"),
        "predict": (
            f"predict {f}/igmc.npz --history={f}/ratings.csv --pairs={f}/pairs.csv",
            "RatingPredictor.load",
            f"('{f}/igmc.npz').predict('{f}/pairs.csv', '{f}/ratings.csv')",
        ),
        "compare": (
            f"compare --models PANEGNN Pop --output=out {data}",
            "compare",
            f"(['PANEGNN', 'Pop'], 'made', 'out', {in_call})",
        ),
        "tune": (
            f"tune --trials=2 --output=out {data}",
            "tune",
            f"('PANEGNN', 'made', 'out', trials=2, {in_call})",
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", nargs="+", type=float, default=[0.1, 1, 10])
    parser.add_argument("--epochs", type=int, default=2, help="passes in each training")
    parser.add_argument("--skip", nargs="*", default=[], metavar="TASK")
    arguments = parser.parse_args()
    print(
        "| million ratings | task | command (s) | function (s) | peak GB |\n|---|---|---|---|---|"
    )
    for millions in arguments.millions:
        with tempfile.TemporaryDirectory() as name:
            folder, clock = Path(name), f"{name}/clock"
            in_new_process(write_files, folder, round(millions * 1e6))
            command(
                "recbole-pane",
                "fit",
                folder / "few.csv",
                "--model=IGMC",
                "--epochs=0",
                "--eval_step=0",
                f"--output={folder}/igmc.npz",
            )
            copying, memory = python(
                "-c",
                f"import pandas; pandas.read_csv('{folder}/ratings.csv').to_csv('copy.csv', "
                "index=False)",
            )
            print(f"| {millions:g} | pandas read_csv + to_csv | {copying:.1f} | | {memory:.2f} |")
            for task, (words, function, rest) in tasks(folder, arguments.epochs).items():
                if task in arguments.skip:
                    continue
                wall, memory = command(
                    "run_recbole" if task == "run_recbole" else "recbole-pane", *words.split()
                )
                python("-c", _CALL.format(name=function, rest=rest, clock=clock))
                print(
                    f"| {millions:g} | {task} | {wall:.1f} | {float(Path(clock).read_text()):.2f} "
                    f"| {memory:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
