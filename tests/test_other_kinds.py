"""Sequential, context and knowledge models, compared with general ones."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write_dataset
from stock_data import write_stock_dataset

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.experiments.compare.entrants import read_entrants
from recbole_pane.experiments.identity import data_identity
from recbole_pane.experiments.job import without_test

pytestmark = pytest.mark.usefixtures("quick_compare")


@pytest.fixture
def tiny(tmp_path):
    """Half of its items are not in the knowledge graph."""
    settings = write_stock_dataset(tmp_path)
    links = Path("tiny/tiny.link")
    links.write_text("\n".join(links.read_text().splitlines()[::2]))
    return settings


@pytest.mark.parametrize(
    "protocol", [{"signed": False}, {"refit": True}, {"eval_args": {"mode": "uni3"}}]
)
def test_every_kind_meets_the_same_users_and_candidates(tiny, protocol):
    models = ["PANEGNN", "SASRec", "FM", "CKE"]
    n_candidates = 4 if "eval_args" in protocol else 29
    settings = tiny | protocol | {"topk": [n_candidates], "keep": "lists"}
    assert not recbole_pane.compare(models, "tiny", "out", **settings).failures
    lists = pd.read_csv("out/lists.csv")
    if "eval_args" in protocol:
        lists = lists[lists["rank"] <= 2]
        assert lists.groupby("user_id")["item_id"].nunique().max() <= n_candidates
    else:
        candidates = lists.groupby(["user_id", "model"])["item_id"].agg(frozenset).unstack()
        assert (candidates.nunique(axis=1) == 1).all()
    assert lists.groupby("model").size().nunique() == 1
    assert "leave-one-out by time" in Path("out/table.md").read_text()


def test_a_sequential_model_continues_from_the_validation_item(tmp_path):
    starts = np.arange(90) % 30
    steps = np.tile(np.arange(8), len(starts))
    users = np.arange(len(starts)).repeat(8)
    # Float32 would make all of these times equal.
    walks = {"user_id": users, "item_id": (starts[users] + steps) % 30, "timestamp": 2**30 + steps}
    settings = write_dataset(tmp_path, "walks", pd.DataFrame(walks).sample(frac=1, random_state=0))
    settings |= {"epochs": 12, "eval_step": 4, "topk": [1], "MAX_ITEM_LIST_LENGTH": 2}
    models = ["Pop", "GRU4Rec:learning_rate=0.02"]
    results = recbole_pane.compare(models, "walks", "out", **settings).results
    assert results["hit@1"][0] < 0.3 < 0.95 < results["hit@1"][1]


@pytest.mark.parametrize("model", ["FM", "CKE"])
def test_context_and_knowledge_models_learn_under_our_ids(crowd, model):
    Path("toy").mkdir()
    Path("toy/toy.inter").write_text(Path(crowd["data_path"], "toy/toy.inter").read_text())
    links = [f"i{n}\te{n}" for n in range(0, 120, 2)]
    Path("toy/toy.link").write_text("\n".join(["item_id:token\tentity_id:token", *links]))
    triples = [f"e{n}\tr\tg{n % 5}" for n in range(0, 120, 2)]
    header = "head_id:token\trelation_id:token\ttail_id:token"
    Path("toy/toy.kg").write_text("\n".join([header, *triples]))
    settings = crowd | {"data_path": ".", "epochs": 8, "eval_step": 4, "learning_rate": 0.03}
    ndcg = recbole_pane.compare(["Pop", model], "toy", "out", **settings).results["ndcg@10"]
    assert ndcg[1] > 1.5 * ndcg[0]


def test_the_job_can_be_sent_for_tuning_and_its_graph_is_part_of_its_identity(tiny):
    del tiny["MAX_ITEM_LIST_LENGTH"]
    job = read_entrants(["Pop", "CKE"], "tiny", None, tiny, {})[1].job
    parts = job.split()
    job, sent = pickle.loads(pickle.dumps((job, without_test(parts))))  # noqa: S301
    trainer, loaders = job.with_settings({"learning_rate": 0.1}).trainer(sent)
    assert trainer.fit(loaders.train, loaders.valid, verbose=False, saved=False)[0] is not None
    assert trainer.model._trainer.learning_rate == 0.1
    graph = Path("tiny/tiny.kg")
    graph.write_text(graph.read_text().rpartition("\n")[0])
    assert data_identity(job.split()) != data_identity(parts)


def test_a_sequential_model_needs_times(ratings, tmp_path):
    settings = write_dataset(tmp_path, "toy", ratings.drop(columns="timestamp"))
    with pytest.raises(PaneError, match="need times"):
        recbole_pane.compare(["SASRec", "Pop"], "toy", "out", eval_args={"order": "RO"}, **settings)
