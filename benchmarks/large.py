"""Load generated ratings, time an epoch and serve everyone, in one process for each size."""

import argparse
import os
import resource
import sys
import tempfile
import time

from common import epoch_seconds, in_new_process, seconds


def write_dataset(folder, shape):
    from generator import generate

    import recbole_pane

    recbole_pane.import_ratings(generate(*shape), "made", folder)


def ours(folder, serves):
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # as the commands set it
    import recbole_pane
    from recbole_pane.experiments.job import new_job
    from recbole_pane.training.session import build_trainer, load_dataset, make_loaders

    settings = {"data_path": folder, "checkpoint_dir": folder, "epochs": 0, "eval_step": 0}
    config, start = new_job("PANEGNN", "made", None, settings).config(), time.perf_counter()
    loaders = make_loaders(config, load_dataset(config).build())
    loaded = time.perf_counter()
    trainer = build_trainer(config, loaders.train.dataset)
    report = f"load {loaded - start:.1f} s, build {time.perf_counter() - loaded:.1f} s"
    report += f", epoch {epoch_seconds(trainer, loaders, 3):.3f} s"
    if serves:
        trainer.fit(loaders.train, loaders.valid, verbose=False)
        path = trainer.saved_model_file
        del trainer, loaders
        serving = seconds(lambda: sum(map(len, recbole_pane.Recommender.load(path).stream())))
        report += f", serve all {serving:.1f} s"
    return f"{report}, peak {peak_gigabytes():.2f} GB"


def stock(folder):
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation

    import recbole_pane  # noqa: F401 (lets RecBole run on today's NumPy and pandas)

    columns = {"inter": ["user_id", "item_id", "rating"]}
    sys.argv = sys.argv[:1]  # RecBole would read our options
    config = Config("LightGCN", "made", config_dict={"data_path": folder, "load_col": columns})
    loading = seconds(lambda: data_preparation(config, create_dataset(config)))
    return f"load {loading:.1f} s, peak {peak_gigabytes():.2f} GB"


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", metavar="USERS,ITEMS,RATINGS")
    parser.add_argument("--serve", action="store_true", help="also save, and serve top-10 to all")
    parser.add_argument("--stock", action="store_true", help="also time stock RecBole's loading")
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_dataset, folder, [int(float(n)) for n in shape.split(",")])
            print(f"{shape}: {in_new_process(ours, folder, arguments.serve)}", flush=True)
            if arguments.stock:
                print(f"{shape}, stock RecBole: {in_new_process(stock, folder)}", flush=True)


if __name__ == "__main__":
    main()
