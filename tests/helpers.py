import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recbole.utils import ModelType

from recbole_pane.cli.main import main
from recbole_pane.experiments.job import new_job
from recbole_pane.models.registry import model_class
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.storage.model_file import read_model_file

DOCS = Path(__file__).parents[1] / "docs"
PARTS = ["train", "valid", "test"]
KINDS = {"user_id": "token", "item_id": "token"}


def make_ratings(n_users=80, n_items=90, per_user=24, seed=0):
    """Stars with taste structure: users meet items near their taste, and like the nearest."""
    random = np.random.default_rng(seed)
    affinity = random.normal(size=(n_users, 3)) @ random.normal(size=(3, n_items))
    met = np.argsort(-affinity - random.gumbel(size=affinity.shape), axis=1)[:, :per_user]
    users, items = np.repeat(np.arange(n_users), per_user), met.ravel()
    liking = affinity[users, items] + 1.5 * random.normal(size=n_items)[items]
    stars = 1 + np.searchsorted(np.quantile(liking, [0.1, 0.25, 0.4, 0.7]), liking)
    return pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in users],
            "item_id": [f"i{item}" for item in items],
            "rating": stars.astype(float),
            "timestamp": random.integers(0, 500, len(users)),
        }
    )


def write_dataset(folder, name, frame, part=None):
    path = Path(folder, name, ".".join(filter(None, [name, part, "inter"])))
    path.parent.mkdir(parents=True, exist_ok=True)
    header = [f"{column}:{KINDS.get(column, 'float')}" for column in frame]
    frame.to_csv(path, sep="\t", index=False, header=header)
    return {"data_path": str(folder), "use_gpu": False}


def write_split(folder, name, frame, change_test=None):
    """Ready splits of 7:1:2."""
    part = np.random.default_rng(1).choice(PARTS, len(frame), p=[0.7, 0.1, 0.2])
    for each in PARTS:
        rows = frame[part == each]
        if each == "test" and change_test:
            rows = rows.assign(rating=change_test(rows["rating"]))
        settings = write_dataset(folder, name, rows, each)
    return settings | {"benchmark_filename": PARTS}


def epochs(model, n_epochs):
    """A model that is fitted in one pass takes no other number."""
    return {"epochs": 1 if model_class(model).type == ModelType.TRADITIONAL else n_epochs}


def split(settings, model="PANEGNN", dataset="toy", **more):
    return new_job(model, dataset, None, settings | more).split()


def prepare(settings, model="PANEGNN", dataset="toy", **more):
    """A trainer and its loaders."""
    job = new_job(model, dataset, None, settings | more)
    return job.trainer(job.split())


def trained(settings, model="PANEGNN", dataset="toy", **more):
    trainer, loaders = prepare(settings, model, dataset, **more)
    trainer.fit(loaders.train, loaders.valid, verbose=False, saved=False)
    return trainer, loaders


def pairs_of(rows):
    return set(zip(rows.users.tolist(), rows.items.tolist(), strict=True))


def random_graph(n_users, n_items, density=0.3, device="cpu"):
    """A graph and its dense matrix. Node 0 of each side is padding, with no edge."""
    dense = torch.rand(n_users, n_items) < density
    dense[0] = dense[:, 0] = False
    return Graph(*dense.nonzero().to(device).T, n_users, n_items), dense.double()


def dense_adjacency(edges):
    n_users, n_items = edges.shape
    matrix = torch.zeros(n_users + n_items, n_users + n_items, dtype=torch.float64)
    matrix[:n_users, n_users:], matrix[n_users:, :n_users] = edges, edges.T
    scale = matrix.sum(1).clamp(min=1e-7).rsqrt()
    return scale[:, None] * matrix * scale


def dense_propagation(edges, nodes, n_layers):
    adjacency = dense_adjacency(edges)
    return sum(adjacency.matrix_power(k) @ nodes for k in range(n_layers + 1)) / (n_layers + 1)


def assert_close(ours, reference, tolerance=1e-5):
    ours, reference = (x.detach().cpu().double().reshape(-1) for x in (ours, reference))
    assert (ours - reference).norm() <= tolerance * reference.norm() + 1e-9


def assert_same_weights(first, second):
    first, second = (read_model_file(r["model_file"])["state_dict"] for r in (first, second))
    assert first.keys() == second.keys()
    assert all(torch.equal(first[name], second[name]) for name in first)


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start(module, *words, **options):
    arguments = [sys.executable, "-m", f"recbole_pane.cli.{module}", *map(str, words)]
    return subprocess.Popen(arguments, **{"stderr": subprocess.DEVNULL, "text": True, **options})


def python(code):
    """The output of `code` in a new interpreter."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_for(condition, child):
    for _ in range(6000):
        if found := condition():
            return found
        try:
            child.wait(0.02)
        except subprocess.TimeoutExpired:
            continue
        break
    child.kill()
    raise AssertionError("The command ended, or ran on, without getting there.")


def run_documented(page, *languages):
    """Run a page's blocks in these languages, in order."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for language, block in re.findall(rf"```({'|'.join(languages)})\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {})  # noqa: S102
        for line in block.splitlines() if language == "sh" else []:
            assert main(shlex.split(line)[1:]) == 0
