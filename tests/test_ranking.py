"""The ranking rule, the fast searches and the choice of weights, against dense references."""

import math
from dataclasses import replace

import pytest
import torch
from helpers import assert_close, trained
from torch.nn.functional import normalize, softplus

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.evaluation.evaluator import judge_ranker
from recbole_pane.nn.pane.ordinal import Levels
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.ranking import choice, compiled, neighbours, priors
from recbole_pane.ranking.candidates import Yardstick
from recbole_pane.ranking.histories import Losses
from recbole_pane.ranking.integer_products import IntegerItems, empty_bounds, upper_bounds
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Known
from recbole_pane.ranking.stage import Ranker

FULL = Rule(1.5, 0.7, True, 2.8, 2.0, 0.7, 0.2, 0.5, 0.1)
RULES = [
    Rule(),
    Rule(delta=0.5),
    FULL,
    replace(FULL, gamma=8.0, delta=None),
    replace(FULL, gamma=0.0, delta=0.2),
]


def random_scorer(device="cpu", n_users=41, n_items=203):
    # From users with no rating to users who reach most items through their neighbours.
    is_rated = torch.rand(n_users, n_items) < torch.linspace(0, 0.45, n_users)[:, None] ** 3
    is_rated[0] = is_rated[:, 0] = False
    users, items = is_rated.nonzero().int().T.contiguous()
    signs = torch.where(torch.rand(len(users)) < 0.4, -1, 1).to(torch.int8)
    rows = Interactions(users, items, signs.float(), signs, times=torch.randperm(len(users)))

    def vectors(n, of_users):
        disinterest = with_bias(torch.randn(n, 3) / 2, torch.randn(n), of_users=of_users)
        return Vectors((2.5 * normalize(torch.randn(n, 5))).to(device), disinterest.to(device))

    losses = Losses("softmax", "logistic", 0.3, 0.1, 1.5, 1.0, 40, 3.0, 0.05, None)
    known = Known(rows.to(device), n_users, n_items)
    return PaneScorer.of(known, vectors(n_users, True), vectors(n_items, False), losses, Levels())


def dense_rule(scorer, rule):
    """The scores before the filter, and t′, as docs/ranking.md states them."""
    rows = scorer.known.rows.to("cpu")
    users, items = scorer.users, scorer.catalogue.vectors
    z = items.interest.cpu().double()
    s = users.interest.cpu().double() @ z.T
    t = users.disinterest.cpu().double() @ items.disinterest.cpu().double().T
    signs, age = torch.zeros(2, *s.shape, dtype=torch.float64)
    signs[rows.users, rows.items] = rows.signs.double()
    age[rows.users, rows.items] = (len(rows) - 1 - rows.times).double() / len(rows)
    liked, disliked, rated = ((signs > 0).double(), (signs < 0).double(), signs.abs())

    cosines = (normalize(z) @ normalize(z).T).fill_diagonal_(-math.inf)
    cosines[0] = cosines[:, 0] = -math.inf
    kernel = ((cosines - 1) / 0.1).exp() * (cosines >= cosines.topk(50).values[:, -1:])
    residuals = rated * (disliked - t.sigmoid())
    t = t + rule.neighbour_weight * (residuals @ kernel.T) / (rated @ kernel.T + 0.1)

    n = liked.sum(1, keepdim=True)
    a = n / (n + rule.prior_strength) if rule.prior_strength else torch.ones_like(n)
    a = a.clamp(max=rule.personal_limit)
    weights = liked + 0.3 * disliked
    overall, recent = weights.sum(0), (weights * 0.5 ** (age / rule.trend_half_life)).sum(0)
    trend = ((recent + 1) / (overall * recent.sum() / overall.sum() + 1)).log()
    scores = a * s + (1 - a + rule.popularity_weight) * liked.sum(0).log1p()
    return scores + rule.trend_weight * trend - rule.gamma * softplus(t), t


@pytest.fixture(params=["torch", "numba"])
def kernels(request, monkeypatch):
    for name in ("_LEAST_WORK", "_LEAST_WORK_TO_LOAD"):
        monkeypatch.setattr(compiled, name, 0 if request.param == "numba" else math.inf)


@pytest.mark.parametrize("rule", RULES)
def test_scores_follow_the_formula_and_filtered_items_come_last_in_order(device, rule):
    scorer = random_scorer(device)
    wanted, disinterest = dense_rule(scorer, rule)
    got = scorer.scores(torch.arange(scorer.n_users, device=device), rule)
    is_kept = disinterest < rule.cut
    assert_close(got.disinterest, disinterest)
    assert_close(got.total.cpu()[is_kept], wanted[is_kept])
    demoted = wanted - 1e3 * ~is_kept
    assert (demoted.gather(1, got.total.cpu().argsort(descending=True)).diff() < 1e-4).all()


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("k", [1, 10, 200])
@pytest.mark.parametrize("rule", RULES)
def test_top_lists_and_pairs_equal_the_dense_scores(kernels, rule, k, n_threads):
    torch.set_num_threads(n_threads)
    scorer = random_scorer()
    users = torch.randperm(scorer.n_users)
    mask = Mask.of(ItemLists(scorer.known.rows, scorer.n_users), users)
    hidden = (*mask.hidden, (mask.hidden[0][0], users.flip(0)))
    mask = Mask(hidden, barred=torch.arange(scorer.n_items) % 7 == 3)
    dense = scorer.scores(users, rule)
    ranker = Ranker(scorer, rule)
    items = torch.randint(1, scorer.n_items, (len(users),))
    assert_close(ranker.pairs(users, items).total, dense.total.gather(1, items[:, None]))

    lists = ranker.top(users, k, mask)
    wanted = mask.apply_(dense.total).topk(k).values
    is_listed = wanted.isfinite()
    assert torch.allclose(lists.scores, wanted, atol=1e-4)
    assert_close(dense.total.gather(1, lists.items)[is_listed], wanted[is_listed])
    assert_close(lists.disinterest[is_listed], dense.disinterest.gather(1, lists.items)[is_listed])


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 33, 7), (9, 300, 84), (3, 70, 600)])
def test_integer_products_are_tight_upper_bounds(shape):
    n_users, n_items, width = shape
    scales = 10 ** torch.empty(width).uniform_(-3, 3)
    for users, items in (
        (torch.randn(n_users, width) / scales, torch.randn(n_items, width) * scales),
        (torch.ones(n_users, width), torch.ones(n_items, width)),  # the largest sums
    ):
        factors = IntegerItems(items).factors(users)
        bounds = empty_bounds(factors, n_users)
        upper_bounds(factors, 0, bounds)
        slack = torch.from_numpy(bounds[:n_users, :n_items]) - users.double() @ items.double().T
        assert (slack >= 0).all()
        assert (slack < 0.01 * (users.abs() @ items.abs().amax(0))[:, None]).all()


def test_a_search_by_clusters_finds_nearly_all_the_nearest(monkeypatch):
    vectors = torch.randn(40, 16).repeat(100, 1) + 0.5 * torch.randn(4000, 16)
    exact = neighbours.nearest_items(vectors, 5)[1]
    monkeypatch.setattr(neighbours, "_MOST_EXACT_ITEMS", 0)
    monkeypatch.setattr(neighbours, "_SEARCHED_ITEMS", 600)
    found = neighbours.nearest_items(vectors, 5)[1]
    assert (found == exact)[1:].float().mean() > 0.95
    assert (found[1:] != torch.arange(1, 4000)[:, None]).all()


def test_rows_that_tie_in_time_share_an_age():
    assert priors.ages(torch.tensor([5, 1, 5, 9])).tolist() == [0.375, 0.75, 0.375, 0.0]


@pytest.mark.parametrize("metric", ["signedndcg", "ndcg", "dislike"])
def test_the_choice_of_gamma_and_delta_is_that_of_a_brute_force_search(toy, metric):
    split = {"split": {"RS": [0.6, 0.3, 0.1]}}
    trainer, loaders = trained(toy, epochs=30, eval_args=split, gamma=1.5, delta=1)
    ranker = trainer.hooks.ranker()
    held_out = loaders.valid.held_out
    yardstick = Yardstick(metric, 10)

    def searched(rule, name):
        rules = [rule, *(replace(rule, **{name: value}) for value in choice.OPTIONS[name])]
        hits = (judge_ranker(Ranker(ranker.scorer, each), held_out, 10) for each in rules)
        return rules[choice.best_beyond_noise(torch.stack([yardstick.of(each) for each in hits]))]

    for name, start in (("gamma", {"gamma": 8.0}), ("delta", {"gamma": 0.0, "delta": 0.05})):
        rule = replace(ranker.rule, **start)
        validation = choice.Validation(held_out, yardstick, 0)
        chosen = choice.choose_rule(Ranker(ranker.scorer, rule), [name], validation)
        if name == "gamma" and metric == "ndcg":
            rule = replace(rule, gamma=0.5)
        assert chosen == searched(rule, name)
        assert chosen != rule or name == "gamma" or metric == "dislike"


def test_a_weight_leaves_its_default_only_for_a_gain_beyond_the_noise():
    default = torch.rand(1000)
    noise = torch.randn(1000) / 10
    noise -= noise.mean()

    def chosen(*gains):
        return choice.best_beyond_noise(torch.stack([default, *(default + g for g in gains)]))

    assert chosen(3 * noise + 0.01) == 0
    assert chosen(noise + 0.01, noise + 0.05) == 2
    assert chosen(noise + 0.049, -noise + 0.05) == 1
    assert choice.best_beyond_noise(torch.tensor([[0.0] * 5, [1.0] * 5])) == 0
