import logging

import pytest
import torch
from helpers import assert_close, dense_propagation, prepare, trained, write_dataset
from recbole.data.interaction import Interaction
from recbole.model.general_recommender.lightgcn import LightGCN
from torch.nn.functional import binary_cross_entropy, logsigmoid, normalize

import recbole_pane
from recbole_pane.models import panegnn_objective
from recbole_pane.nn.losses.sampling import UnratedSampler
from recbole_pane.nn.pane.disinterest import distorted


def reference_loss(model, weights, rows, batch, unrated, groups):
    """The objective as docs/model.md states it, dense and in float64."""
    settings, n_users = model.settings, model.n_users
    likes, dislikes, dropped = torch.zeros(3, n_users, model.n_items, dtype=torch.float64)
    for matrix, some in ((likes, rows.likes), (dislikes, rows.dislikes)):
        matrix[some.users, some.items] = 1
    kept = distorted(model.graph_of(rows.dislikes), 0.8, 2020)
    dropped[kept.users.cpu(), kept.items.cpu()] = 1

    def linear(name, x):
        return x @ weights[f"interest.{name}.weight"].T + weights.get(f"interest.{name}.bias", 0)

    dense = weights.get("interest.dense_table", weights["interest.table"])
    branches = torch.stack(
        [
            dense_propagation(likes, weights["interest.table"], settings.n_layers),
            linear("mlp.1", linear("mlp.0", dense).relu()).relu(),
        ]
    )
    z = (linear("query", linear("attention", branches).tanh()).softmax(0) * branches).sum(0)
    table = weights["disinterest.table"]
    v, other = (
        dense_propagation(g, table, settings.disinterest_layers) for g in (dislikes, dropped)
    )
    u, i, disliked = batch

    def scores(x):
        return (x[u] * x[i + n_users]).sum(1)

    def against_unrated(x, factors):
        j = unrated + n_users
        norms = sum(x[index].square().sum() for index in (u, i + n_users, j))
        return (factors * scores(x))[:, None] - (x[u][:, None] * x[j]).sum(2), 0.05 * norms

    if settings.interest_loss == "softmax":
        logits = normalize(z[:n_users]) @ normalize(z[n_users + 1 :]).T / model.temperature
        signed = likes + settings.dislike_weight * dislikes
        activity = signed.sum(1, keepdim=True).clamp(min=1)
        w = signed * activity**-settings.activity_power
        w = w[u, i] / (w.sum() / len(rows)) / len(u)
        loss = -w @ logits.log_softmax(1)[u, i - 1]
        if settings.saturation:
            mu = settings.saturation * activity * logits.softmax(1)
            change = (normalize(mu / (1 + mu), p=1) - logits.softmax(1)).detach()
            loss += w @ (change * (logits - logits.detach())).sum(1)[u]
    else:
        margins, penalty = against_unrated(z, torch.where(disliked, 3.0, 1.0))
        loss = -logsigmoid(margins).sum() + penalty
    if settings.disinterest_loss != "bpr":
        bias = weights["disinterest.bias"]
        t = scores(v) + bias[u] + bias[i + n_users]
        if settings.disinterest_loss == "logistic":
            loss += binary_cross_entropy(t.sigmoid(), disliked.double())
        else:
            stars = torch.zeros_like(likes, dtype=torch.long)
            stars[rows.users, rows.items] = rows.ratings.long()
            odds = (rows.ratings.long().bincount().cumsum(0).double() / len(rows)).logit()
            cuts = (1.4 * (odds - odds[3])).clamp(-30, 30)
            at_or_below = (t[:, None] + cuts).sigmoid()
            loss -= at_or_below.diff().gather(1, stars[u, i, None] - 1).log().mean()
        loss += (table.square().sum() + 2 * bias.square().sum()) / len(rows)
    else:
        margins, penalty = against_unrated(v, torch.where(disliked, 1.0, 3.0))
        loss += -logsigmoid(-margins).sum(1).mean() + penalty
    for nodes in groups:
        cosines = normalize(v[nodes]) @ normalize(other[nodes]).T
        loss -= settings.contrastive_weight * (cosines / 0.8).log_softmax(1).diagonal().mean()
    return loss


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"saturation": 0, "activity_power": 0},
        {"train_batch_size": 200},
        {"disinterest_loss": "logistic", "dense_size": None},
        {"recipe": "paper"},
        {"recipe": "paper", "train_batch_size": 50},
        {"recipe": "paper", "disinterest_loss": "logistic"},
        {"disinterest_loss": "bpr"},
    ],
)
def test_loss_and_gradients_match_a_dense_reference(toy, device, monkeypatch, settings):
    exact = {"dropout_prob": 0, "precision": "float32", "use_gpu": device.type == "cuda"}
    trainer, loaders = prepare(toy, **exact, **settings)
    model, rows, drawn = trainer.model, loaders.train.dataset.rows, {}

    def spy(owner, name, pick):
        original = getattr(owner, name)

        def recording(*arguments):
            drawn[name] = pick(arguments, result := original(*arguments))
            return result

        monkeypatch.setattr(owner, name, recording)

    spy(panegnn_objective, "contrast_views", lambda given, _: [g.cpu().long() for g in given[2]])
    spy(UnratedSampler, "draw", lambda _, items: items.cpu())
    batch = next(iter(loaders.train))
    loss = model.calculate_loss(batch)
    loss.backward()

    columns = [rows.users, rows.items, rows.signs < 0]
    if "item_id" in batch:
        columns = [batch[name].cpu() for name in ("user_id", "item_id", "disliked")]
    weights = {n: p.detach().cpu().double().requires_grad_() for n, p in model.named_parameters()}
    wanted = reference_loss(
        model, weights, rows, columns, drawn.get("draw"), drawn["contrast_views"]
    )
    wanted.backward()
    assert_close(loss, wanted)
    for name, parameter in model.named_parameters():
        assert_close(parameter.grad, weights[name].grad, 1e-3 if "attention" in name else 1e-4)


@pytest.mark.parametrize("name", ["PANEGNN", "SiReN"])
def test_float32_precision_keeps_the_dense_layers_exact(toy, name):
    trainer, loaders = prepare(toy, name, precision="float32")
    seen = []
    trainer.model.interest.mlp[0].register_forward_hook(lambda *call: seen.append(call[2].dtype))
    trainer.model.calculate_loss(next(iter(loaders.train)))
    assert seen == [torch.float32]


def test_it_is_a_lightgcn_that_learns_taste_and_dislikes(crowd, device):
    trainer, loaders = trained(crowd, use_gpu=device.type == "cuda")
    result = trainer.evaluate(loaders.test)
    popular = recbole_pane.run("Pop", "toy", **crowd | {"epochs": 1})
    assert isinstance(trainer.model, LightGCN)
    assert result["ndcg@10"] > 1.5 * popular["test_result"]["ndcg@10"]
    assert result["dislikeauc"] > 0.8


def test_the_sampled_softmax_learns_as_well(crowd, device):
    settings = crowd | {"use_gpu": device.type == "cuda"}
    exact, sampled = (
        recbole_pane.run("PANEGNN", "toy", **kind, **settings)["best_valid_score"]
        for kind in ({"softmax": "exact"}, {"softmax": "sampled", "softmax_samples": 20})
    )
    assert sampled == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_the_filter_shows_fewer_dislikes_than_variant_d(crowd, precision):
    full, unfiltered = (
        recbole_pane.run("PANEGNN", "toy", precision=precision, **crowd, **more)["test_result"]
        for more in ({"gamma": 1, "delta": 0.6}, {"variant": "D"})
    )
    assert full["dislike@10"] < 0.8 * unfiltered["dislike@10"]


@pytest.mark.parametrize(
    ("variant", "parts"),
    [("A", {"disinterest"}), ("B", {"interest"}), ("C", {"interest", "disinterest"})],
)
def test_variants_leave_parts_out(toy, variant, parts):
    model = trained(toy, variant=variant)[0].model
    assert {name.split(".")[0] for name in model.state_dict()} == parts
    assert model.rule.delta is None
    assert not hasattr(model, "distorted")


def test_masked_and_padding_items_stay_out_when_everything_is_filtered(toy):
    trainer, loaders = trained(toy, delta=1e-9, topk=[60])
    trainer.tot_item_num = trainer.model.n_items
    for batch in loaders.test:
        scores = trainer._full_sort_batch_eval(batch)[1]
        values, items = scores.topk(60)
        assert values.isfinite().all()
        assert (items > 0).all()
        assert not loaders.test.held_out.masked.has(batch[0].users, items).any()
    assert (
        trainer.model.full_sort_predict(Interaction({"user_id": torch.arange(9)})).isfinite().all()
    )


def test_the_log_tells_the_protocol_recipe_and_filter(toy, caplog):
    with caplog.at_level(logging.INFO):
        recbole_pane.run("PANEGNN", "toy", dislike_threshold=2, **toy)
    for words in (
        "Protocol: signed",
        "neutrals",
        "Recipe: calibrated",
        "gamma = ",
        "of items filtered",
    ):
        assert words in caplog.text


@pytest.mark.parametrize("recipe", ["calibrated", "paper"])
@pytest.mark.parametrize("n_dislikes", [0, 2])
def test_data_with_hardly_any_dislikes_trains(ratings, tmp_path, recipe, n_dislikes):
    frame = ratings.assign(rating=[1.0] * n_dislikes + [5.0] * (len(ratings) - n_dislikes))
    settings = write_dataset(tmp_path, "happy", frame)
    result = recbole_pane.run(
        "PANEGNN", "happy", recipe=recipe, epochs=4, result_file="r.json", **settings
    )
    assert result["test_result"]["ndcg@10"] > 0
    assert "NaN" not in (tmp_path / "r.json").read_text()


def test_with_no_dislikes_the_disinterest_branch_is_not_built(ratings, tmp_path):
    settings = write_dataset(tmp_path, "log", ratings.drop(columns="rating"))
    model = trained(settings, dataset="log", epochs=2)[0].model
    assert {name.split(".")[0] for name in model.state_dict()} == {"interest"}
    assert model.scorer.users.disinterest is None


@pytest.mark.parametrize("rate", [0.5, 0.1])
def test_the_encoder_gives_a_batchs_nodes_what_it_gives_the_whole_graph(toy, rate):
    model = prepare(toy, "SiReN", dropout_prob=rate, precision="float32")[0].model
    nodes = torch.tensor([3, 7, 3, 100, 0])
    results = []
    for encode in (
        lambda: model.interest(model.likes)[nodes],
        lambda: model.interest(model.likes, nodes),
    ):
        torch.manual_seed(1)
        rows = encode()
        results.append([rows, *torch.autograd.grad(rows.square().sum(), model.parameters())])
    for whole, narrowed in zip(*results, strict=True):
        assert_close(narrowed, whole, 1e-4)
