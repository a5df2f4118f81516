"""The ranking rule, the fast searches and the choice of weights, against dense references."""

import math
from dataclasses import replace

import pytest
import torch
from helpers import assert_close, trained
from torch.nn.functional import normalize, softplus

from recbole_pane.data.accounts import account_weights, ages
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.evaluation.evaluator import judge_ranker
from recbole_pane.nn.pane.ordinal import Levels
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking import kernels as kernel_choice
from recbole_pane.ranking import links, neighbours
from recbole_pane.ranking.fitting import caution
from recbole_pane.ranking.fitting.choice import Choices
from recbole_pane.ranking.fitting.regression import fitted
from recbole_pane.ranking.fitting.shortlists import Case, Shortlists
from recbole_pane.ranking.item_tables import ItemTables, TermSettings
from recbole_pane.ranking.items import Items, Losses, mean_length
from recbole_pane.ranking.kernels.integer_products import IntegerItems, empty_bounds, upper_bounds
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.metrics import Hits, TopKMetric
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.terms import TERMS

WEIGHTS = {"interest": 0.8, "recent_taste": 0.4, "popularity": -0.2, "newcomer": 0.7}
WEIGHTS |= {"short_trend": 0.1, "trend": 0.5, "long_trend": 0.3, "follows": 2.0}
WEIGHTS |= {"precedes": 0.7}
FULL = Rule(WEIGHTS, {"popularity": 0.9, "trend": 0.0}, 1.5, 0.7, True, 2.8)
RULES = [
    Rule(),
    Rule(delta=0.5),
    Rule({"follows": 1.0}),
    FULL,
    replace(FULL, gamma=8.0, delta=None),
    replace(FULL, gamma=0.0, delta=0.2),
]
SETTINGS = TermSettings(2.0, 0.7, 0.1, 0.8)


def random_scorer(device="cpu", n_users=41, n_items=203):
    # From users with no rating to users who reach most items through their neighbours.
    is_rated = torch.rand(n_users, n_items) < torch.linspace(0, 0.45, n_users)[:, None] ** 3
    is_rated[0] = is_rated[:, 0] = False
    users, items = is_rated.nonzero().int().T.contiguous()
    signs = torch.where(torch.rand(len(users)) < 0.4, -1, 1).to(torch.int8)
    rows = Interactions(users, items, signs.float(), signs, times=torch.randperm(len(users)))
    data = Dataset(Ids.numbered(n_users), Ids.numbered(n_items), rows[order_of(rows)]).to(device)

    def vectors(n, of_users):
        disinterest = with_bias(torch.randn(n, 3) / 2, torch.randn(n), of_users=of_users)
        return Vectors((2.5 * normalize(torch.randn(n, 5))).to(device), disinterest.to(device))

    losses = Losses("softmax", "logistic", 0.3, 0.1, 1.5, 1.0, 40, 3.0, 0.05, None)
    own = vectors(n_users, True)
    tables = ItemTables(data, SETTINGS)
    side = Items(vectors(n_items, False), tables, losses, Levels(), mean_length(own))
    return PaneScorer(data, own, side)


def capped(counts):
    """What each user's rows weigh."""
    most = counts[counts > 0].quantile(SETTINGS.account_quantile, interpolation="lower")
    return (most / counts).clamp(max=1)


def dense_follows(times, liked):
    """F forwards and backwards, and each user's weights of their latest likes."""
    n_items = liked.shape[1]
    forward = torch.zeros(n_items, n_items, dtype=torch.float64)
    latest = torch.zeros_like(liked)
    for user, weight in enumerate(capped(liked.sum(1))):
        sequence = sorted(liked[user].nonzero()[:, 0].tolist(), key=lambda i: times[user, i])
        for place, item in enumerate(sequence):
            for distance, later in enumerate(sequence[place + 1 :][:10]):
                forward[item, later] += weight * 0.6**distance
        for place, item in enumerate(sequence[::-1][:10]):
            latest[user, item] = 0.6**place

    def strongest(counts):
        masses = counts.sum(1) + 3
        scaled = counts / masses[:, None] ** 0.5 / masses**0.25
        return scaled * (scaled >= scaled.topk(50).values[:, -1:])

    return strongest(forward), strongest(forward.T), latest


def dense_rule(scorer, rule):
    """The scores before the filter, and t′, as docs/ranking.md states them."""
    rows = scorer.data.rows.to("cpu")
    users, items = scorer.users, scorer.items.vectors
    z = items.interest.cpu().double()
    s = users.interest.cpu().double() @ z.T
    t = users.disinterest.cpu().double() @ items.disinterest.cpu().double().T
    signs, times, age = torch.zeros(3, *s.shape, dtype=torch.float64)
    signs[rows.users, rows.items] = rows.signs.double()
    times[rows.users, rows.items] = rows.times.double()
    liked, disliked, rated = ((signs > 0).double(), (signs < 0).double(), signs.abs())
    accounts = capped(rated.sum(1))
    of_rows = accounts[rows.users]
    age[rows.users, rows.items] = (
        (rows.times > rows.times[:, None]).double() @ of_rows / of_rows.sum()
    )

    cosines = (normalize(z) @ normalize(z).T).fill_diagonal_(-math.inf)
    cosines[0] = cosines[:, 0] = -math.inf
    kernel = ((cosines - 1) / 0.1).exp() * (cosines >= cosines.topk(50).values[:, -1:])
    residuals = rated * (disliked - t.sigmoid())
    t = t + rule.neighbour_weight * (residuals @ kernel.T) / (rated @ kernel.T + 0.1)

    def trend(half_life):
        weights = (liked + 0.3 * disliked) * accounts[:, None]
        overall, recent = weights.sum(0), (weights * 0.5 ** (age / half_life)).sum(0)
        return ((recent + 1) / (overall * recent.sum() / overall.sum() + 1)).log()

    n = liked.sum(1, keepdim=True)
    a = (n / (n + 2)).clamp(max=0.7)
    follows, precedes, latest = dense_follows(times, liked)
    terms = {
        "interest": a * s,
        "recent_taste": 2.5 * normalize(latest @ z) @ z.T,
        "popularity": liked.sum(0).log1p(),
        "newcomer": (1 - a) * liked.sum(0).log1p(),
        "short_trend": trend(0.025),
        "trend": trend(0.1),
        "long_trend": trend(0.4),
        "follows": (10 * latest @ follows).log1p(),
        "precedes": (10 * latest @ precedes).log1p(),
    }
    scores = -rule.gamma * softplus(t)
    for name, weight in rule.weights.items():
        scores += torch.where(n > 0, weight, rule.cold_weights.get(name, weight)) * terms[name]
    return scores, t


@pytest.fixture(params=["torch", "numba"])
def kernels(request, monkeypatch):
    for name in ("_LEAST_WORK", "_LEAST_WORK_TO_LOAD"):
        monkeypatch.setattr(kernel_choice, name, 0 if request.param == "numba" else math.inf)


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
    mask = Mask.of(ItemLists(scorer.data.rows, scorer.n_users), users)
    hidden = (*mask.hidden, UserLists(mask.hidden[0].lists, users.flip(0)))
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
    assert ages(torch.tensor([5, 1, 5, 9]), torch.ones(4)).tolist() == [0.375, 0.75, 0.375, 0.0]


def test_the_busiest_account_weighs_as_much_as_the_next():
    users = torch.tensor([1] * 2 + [2] * 3 + [3] * 1000)
    assert account_weights(users).unique().tolist() == pytest.approx([0.003, 1])


def test_likes_with_equal_times_have_no_order():
    scorer = random_scorer()
    events = scorer.data.events
    baskets = scorer.data.with_events(replace(events, times=events.times // 60))
    latest = scorer.with_later_events(baskets).latest_likes
    for user in range(scorer.n_users):
        own = baskets.rows.likes[baskets.rows.likes.users == user]
        weights = torch.zeros(scorer.n_items)
        row = latest.select(torch.tensor([user]))
        weights[row.pattern.columns] = row.values
        for item, time in zip(own.items, own.times, strict=True):
            places = (own.times > time).sum() + torch.arange((own.times == time).sum())
            assert weights[item] == pytest.approx((0.6**places).mean() * (places[0] < 10))


def test_the_order_of_ids_within_a_basket_is_not_learnt():
    users = torch.arange(1, 401).repeat_interleave(2).int()
    items = torch.tensor([1, 2]).repeat(400).int()
    ones = torch.ones(800, dtype=torch.int8)
    events = Interactions(users, items, ones.float(), ones, times=users.long())
    data = Dataset(Ids.numbered(401), Ids.numbered(3), events)
    forward, backward = ItemTables(data, TermSettings()).of(TERMS["follows"]).values
    assert forward / backward == pytest.approx(1, abs=0.3)


def test_the_dense_path_spreads_a_bounded_number_of_ratings_at_once(monkeypatch):
    scorer = random_scorer()
    users = torch.arange(scorer.n_users)
    wanted = scorer.scores(users, FULL).total
    sizes = []
    product_terms = SparseMatrix.product_terms

    def watched(self, *arguments):
        sizes.append(len(self.values))
        return product_terms(self, *arguments)

    monkeypatch.setattr(SparseMatrix, "product_terms", watched)
    monkeypatch.setattr(links, "_SOURCES_AT_ONCE", 16)
    assert_close(scorer.scores(users, FULL).total, wanted)
    assert max(sizes) == 16


def test_the_regression_finds_the_weights_that_drew_the_likes_and_drops_a_harmful_term():
    values = torch.randn(6000, 20, 4)
    disinterest = torch.randn(6000, 20)
    logits = values @ torch.tensor([1.0, -0.5, -0.5, 0.3]) - 0.7 * softplus(disinterest)
    likes = torch.zeros(6000, 20, dtype=torch.bool)
    likes.scatter_(1, logits.softmax(1).multinomial(1), True)
    hits = Hits(likes, likes & False, torch.ones(6000, dtype=torch.long))
    lists = Shortlists(tuple("abcd"), values, disinterest, likes & False, hits)
    start = Rule({"a": 0.0, "b": 0.0, "c": 0.5, "d": 0.3})
    rule = fitted(lists, start, {"a", "b", "c", "gamma"}, signed={"b"})
    assert rule.weights == pytest.approx({"a": 1, "b": -0.5, "c": 0, "d": 0.3}, abs=0.06)
    assert (rule.weights["c"], rule.weights["d"]) == (0, 0.3)
    assert rule.gamma == pytest.approx(0.7, abs=0.08)


@pytest.mark.parametrize("name", ["signedndcg", "ndcg", "dislike"])
def test_the_choice_of_gamma_and_delta_is_that_of_a_brute_force_search(toy, name):
    split = {"split": {"RS": [0.6, 0.3, 0.1]}}
    trainer, loaders = trained(toy, epochs=30, eval_args=split, gamma=1.5, fit_weights=False)
    scorer = trainer.hooks.ranker().scorer
    held_out = loaders.valid.held_out
    metric = TopKMetric(name, 10)

    def searched(rule, field, options):
        rules = [rule, *(replace(rule, **{field: value}) for value in options)]
        hits = (judge_ranker(Ranker(scorer, each), held_out, 10) for each in rules)
        return rules[caution.best_beyond_noise(torch.stack([metric.of(each) for each in hits]))]

    for field, options, start in (
        ("gamma", caution.GAMMAS, {"gamma": 8.0, "delta": None}),
        ("delta", caution.DELTAS, {"gamma": 0.0, "delta": 0.05}),
    ):
        rule = replace(trainer.hooks.rule, **start)
        choices = Choices(rule, [field], scorer.terms, metric)
        chosen = choices.fit("timeless", Case(scorer, held_out))
        if field == "gamma" and name == "ndcg":
            rule = replace(rule, gamma=0.5)
        assert chosen == searched(rule, field, options)
        assert chosen != rule or field == "gamma" or name == "dislike"


def test_a_weight_leaves_its_default_only_for_a_gain_beyond_the_noise():
    default = torch.rand(1000)
    noise = torch.randn(1000) / 10
    noise -= noise.mean()

    def chosen(*gains):
        return caution.best_beyond_noise(torch.stack([default, *(default + g for g in gains)]))

    assert chosen(3 * noise + 0.01) == 0
    assert chosen(noise + 0.01, noise + 0.05) == 2
    assert chosen(noise + 0.049, -noise + 0.05) == 1
    assert caution.best_beyond_noise(torch.tensor([[0.0] * 5, [1.0] * 5])) == 0
