"""A user's own term of the rule, and their own scorer."""

from typing import ClassVar

import numpy as np
import pytest
import torch
from helpers import DOCS, python
from recbole.utils import InputType

import recbole_pane
from recbole_pane import PaneError, Recommender, Scorer, ScoringModel
from recbole_pane.ranking.scorer import SCORERS
from recbole_pane.ranking.terms import TERMS


def documented(page, heading):
    """The names that the first Python block under a heading defines."""
    text = (DOCS / page).read_text(encoding="utf-8").partition(heading)[2]
    names = {}
    exec(text.split("```python")[1].partition("```")[0], names)  # noqa: S102
    return names


@pytest.fixture
def own_term():
    documented("ranking.md", "## Your own term")
    yield "controversy"
    TERMS.pop("controversy", None)


def test_a_new_term_is_fitted_served_explained_and_exported(ratings, own_term):
    fitted = recbole_pane.fit(ratings, epochs=10, use_gpu=False)
    assert own_term in fitted.info()["rule"]["weights"]
    recbole_pane.fit(ratings, "m.npz", epochs=10, use_gpu=False, term_weights={own_term: 3})
    model = Recommender.load("m.npz")
    lists = model.recommend("u1", 60, strict=True)
    own = ratings[ratings["item_id"] == lists["item_id"][0]]
    wanted = np.log1p(min((own["rating"] > 3).sum(), (own["rating"] <= 3).sum()))
    terms = model.explain("u1").terms
    assert terms[own_term] == pytest.approx(3 * wanted)
    assert sum(terms.values()) == pytest.approx(lists["score"][0], abs=1e-4)
    model.export("vectors.npz")
    exported = documented("serving.md", "## export")
    users, items = (exported["v"][f"{side}_ids"].tolist() for side in ("user", "item"))
    scores = exported["scores"](users.index("u1"))[0]
    assert scores[[items.index(i) for i in lists["item_id"]]] == pytest.approx(
        lists["score"], abs=1e-4
    )
    del TERMS[own_term]
    with pytest.raises(PaneError, match="Import the module that registers it"):
        Recommender.load("m.npz").recommend("u1")


class NearestScorer(Scorer):
    kind = "distances"

    def __init__(self, data, users, items):
        super().__init__(data)
        self.users = users
        self.items = items

    def interest(self, users, pairs):
        return pairs.of_block(-torch.cdist(self.users[users], self.items))

    def state(self):
        return {"users": self.users, "items": self.items}


class Nearest(ScoringModel):
    input_type = InputType.POINTWISE
    defaults: ClassVar = {"epochs": 2}

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.users = torch.nn.Embedding(self.n_users, 3)
        self.items = torch.nn.Embedding(self.n_items, 3)

    def calculate_loss(self, interaction):
        gaps = self.users(interaction["user_id"]) - self.items(interaction["item_id"])
        return gaps.square().mean()

    def build_scorer(self):
        return NearestScorer(self.data, self.users.weight.detach(), self.items.weight.detach())


def test_a_scorer_of_a_new_kind_serves(ratings, monkeypatch):
    recbole_pane.fit(ratings, "m.npz", model=Nearest, use_gpu=False)
    model = Recommender.load("m.npz")
    scorer = model.model.ranker.scorer
    first = model.recommend("u1", 1)
    user = model.model.user_ids.numbers(["u1"])
    item = model.model.item_ids.numbers(first["item_id"].tolist())
    assert first["score"][0] == pytest.approx(
        -(scorer.users[user] - scorer.items[item]).norm().item(), 1e-3
    )
    assert model.explain("u1").terms == pytest.approx({"interest": first["score"][0]}, 1e-3)
    monkeypatch.delitem(SCORERS, "distances")
    with pytest.raises(PaneError, match="of the kind 'distances'"):
        Recommender.load("m.npz")


def test_kernels_follow_their_code_and_the_cpu_that_numba_compiles_for(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    code = """
from recbole_pane.ranking.kernels import integer_products, jit, search
print(integer_products._LANES, f"{jit._VERSION:x}" in search._rank._cache._impl.filename_base)
print(search._rank.targetoptions.get("parallel", False), "SHRINKAGE" in vars(search))
"""
    assert python(code).split() == ["8", "True", "False", "False"]
