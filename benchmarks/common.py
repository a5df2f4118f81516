"""What the benchmarks share."""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

MODULES = {"run_recbole": "recbole_pane.cli.run_recbole", "recbole-pane": "recbole_pane.cli.main"}


def dataset_parser(description, dataset):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dataset", default=dataset)
    parser.add_argument("--data_path", default="dataset", type=os.path.abspath)
    parser.add_argument("--config_files", nargs="*", default=[], type=os.path.abspath)
    return parser


def read_split(arguments):
    """The rows to train on and the test rows, with the columns user, item and rating."""
    import pandas as pd

    if arguments.dataset.endswith(".csv"):
        ratings = read_timed(arguments.dataset)
        cut = len(ratings) * 95 // 100
        return ratings[:cut], ratings[cut:]
    stem = Path(arguments.data_path, arguments.dataset, arguments.dataset)
    train, valid, test = (
        pd.read_csv(f"{stem}.{part}.inter", sep="\t", names=["user", "item", "rating"], header=0)
        for part in ("train", "valid", "test")
    )
    return pd.concat([train, valid], ignore_index=True), test


def read_timed(path):
    import pandas as pd

    return pd.read_csv(path).sort_values("time", kind="stable", ignore_index=True)


def print_figures(frame):
    """As CSV, which results.py reads."""
    print(frame.round(4).to_csv(), end="")


def job_for(arguments, model, **settings):
    from recbole_pane.experiments.job import new_job

    settings = {"data_path": arguments.data_path, "refit": False, **settings}
    return new_job(model, arguments.dataset, arguments.config_files, settings)


def seconds(work, repeats=1):
    """The median wall time, with any GPU's queue drained."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def epoch_seconds(trainer, loaders, repeats):
    """Of our trainer, after an epoch that warms it up."""
    if trainer.device.type == "cuda" or len(loaders.train) == 1:
        trainer.run_epochs(loaders.train, range(2))
    return seconds(lambda: trainer.run_epochs(loaders.train, range(repeats))) / repeats


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(program, *words):
    """Seconds and peak GB of one of our commands, start-up included."""
    return python("-m", MODULES[program], *words)


def python(*words):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "output").open("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, words)], cwd=folder, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        elapsed, child.returncode = time.perf_counter() - start, status
        if status:
            log.seek(0)
            sys.exit(log.read()[-2000:])
    return elapsed, usage.ru_maxrss / 1e6


def data_flags(arguments):
    files = ["--config_files", *arguments.config_files] if arguments.config_files else []
    return [f"--dataset={arguments.dataset}", f"--data_path={arguments.data_path}", *files]


def run_recbole(arguments, *words):
    """Seconds, peak GB and the result of `run_recbole` on the benchmark's data set."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        costs = command("run_recbole", *data_flags(arguments), f"--result_file={result}", *words)
        return *costs, json.loads(result.read_text())
