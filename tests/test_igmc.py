from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_close, make_ratings, pairs_of, random_graph, trained, write_dataset

import recbole_pane
from recbole_pane import PaneError, RatingPredictor
from recbole_pane.cli.main import main
from recbole_pane.models.base import DataSize
from recbole_pane.models.igmc import IGMC
from recbole_pane.nn.igmc import subgraphs as extraction
from recbole_pane.nn.igmc.calibration import Blend
from recbole_pane.nn.igmc.rgcn import IGMCNetwork
from recbole_pane.nn.igmc.subgraphs import RatingGraph

SMALL = {
    "max_nodes_per_hop": 8,
    "train_batch_size": 64,
    "learning_rate": 0.005,
    "checkpoint_step": 1,
}


def rating_graph(device, density):
    graph, edges = random_graph(15, 12, density, device)
    relations = torch.randint(3, (len(graph),))
    rated = {
        (u, i + 15): r
        for (u, i), r in zip(edges.nonzero().tolist(), relations.tolist(), strict=True)
    }
    return RatingGraph(graph, relations.to(device)), rated


def naive_subgraph(rated, user, item, hops):
    depth = {user: 0, item: 0}
    for hop in range(1, hops + 1):
        near = {b for pair in rated for a, b in (pair, pair[::-1]) if a in depth}
        depth = dict.fromkeys(near, hop) | depth
    edges = {
        (*pair, r)
        for pair, r in rated.items()
        if set(pair) <= depth.keys() and pair != (user, item)
    }
    return {node: 2 * hop + (node >= 15) for node, hop in depth.items()}, edges


def unpack(subgraphs, pair):
    own, inside = subgraphs.owners == pair, subgraphs.owners[subgraphs.users] == pair
    assert torch.equal(inside, subgraphs.owners[subgraphs.items] == pair)
    columns = (
        subgraphs.nodes[subgraphs.users],
        subgraphs.nodes[subgraphs.items],
        subgraphs.relations,
    )
    edges = list(zip(*(column[inside].tolist() for column in columns), strict=True))
    assert len(edges) == len(set(edges))
    return dict(
        zip(subgraphs.nodes[own].tolist(), subgraphs.labels[own].tolist(), strict=True)
    ), set(edges)


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_subgraphs_equal_a_naive_search(device, monkeypatch, hops):
    monkeypatch.setattr(extraction, "_LOOKUP_CELLS", 500)
    graph, rated = rating_graph(device, 0.15)
    pairs = torch.cartesian_prod(torch.arange(15), torch.arange(12))
    subgraphs = graph.enclosing(*pairs.to(device).T, hops, None, at_random=False)
    for number, (user, item) in enumerate(pairs.tolist()):
        assert unpack(subgraphs, number) == naive_subgraph(rated, user, item + 15, hops)


@pytest.mark.parametrize("at_random", [True, False])
def test_a_cap_keeps_some_neighbours_and_all_edges_between_them(device, at_random):
    graph, rated = rating_graph(device, 0.8)
    subgraphs = graph.enclosing(graph.graph.users.long(), graph.graph.items.long(), 1, 3, at_random)
    for number, pair in enumerate(rated):
        (labels, edges), (all_labels, all_edges) = (
            unpack(subgraphs, number),
            naive_subgraph(rated, *pair, 1),
        )
        assert sorted(labels.values()) == [0, 1, 2, 2, 2, 3, 3, 3]
        assert labels.items() <= all_labels.items()
        assert edges == {edge for edge in all_edges if set(edge[:2]) <= labels.keys()}


def test_edge_dropout_thins_each_subgraph_by_its_own_share(device):
    graph, _ = rating_graph(device, 0.8)
    whole = graph.enclosing(graph.graph.users.long(), graph.graph.items.long(), 1, None, False)
    thin, shares = whole.thinned(0.9), []
    for number in range(whole.n_pairs):
        (labels, edges), (_, kept) = unpack(whole, number), unpack(thin, number)
        inner = {edge for edge in edges if min(labels[edge[0]], labels[edge[1]]) > 1}
        assert edges - inner <= kept <= edges
        shares.append(len(kept & inner) / len(inner))
    assert min(shares) < 0.2 < 0.9 < max(shares)


def test_the_network_matches_a_dense_reference(device):
    graph, _ = rating_graph(device, 0.4)
    subgraphs = graph.enclosing(
        *torch.tensor([[1, 2, 3], [4, 5, 6]], device=device), 1, None, False
    )
    network = IGMCNetwork(3, 1, [5, 6], 2).to(device).eval()
    weights = {
        name: p.detach().cpu().double().requires_grad_() for name, p in network.named_parameters()
    }
    edges = torch.zeros(3, *[len(subgraphs.nodes)] * 2, dtype=torch.float64)
    edges[subgraphs.relations.cpu(), subgraphs.users.cpu(), subgraphs.items.cpu()] = 1
    sums = (edges + edges.mT) / (edges + edges.mT).sum((0, 2)).clamp(min=1).sqrt()[:, None]

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    states, penalty = [torch.eye(4, dtype=torch.float64)[subgraphs.labels.cpu()]], 0
    for layer in ("layers.0", "layers.1"):
        matrices = torch.einsum(
            "rb,bio->rio", weights[f"{layer}.mixture"], weights[f"{layer}.bases"]
        )
        states.append(
            (linear(f"{layer}.own", states[-1]) + (sums @ states[-1] @ matrices).sum(0)).tanh()
        )
        penalty += sum((matrices[r + 1] - matrices[r]).square().sum() for r in (0, 1))
    joined = torch.cat(states[1:], dim=1)
    wanted = (
        linear("output", linear("hidden", torch.cat([joined[:3], joined[3:6]], 1)).relu())
        .square()
        .sum()
        + penalty
    )
    got = network(subgraphs).square().sum() + network.adjacent_rating_penalty()
    got.backward(), wanted.backward()
    assert_close(got, wanted)
    for name, parameter in network.named_parameters():
        assert_close(parameter.grad, weights[name].grad, 1e-4)


def test_no_target_or_held_out_rating_enters_a_subgraph(toy, monkeypatch):
    seen, enclosing = [], RatingGraph.enclosing
    monkeypatch.setattr(
        RatingGraph, "enclosing", lambda *a, **k: seen.append(enclosing(*a, **k)) or seen[-1]
    )
    trainer, loaders = trained(toy, "IGMC", epochs=1, **SMALL)
    trainer.evaluate(loaders.test)
    train = pairs_of(loaders.train.dataset.rows)
    for batch in seen:
        users, items, owners = (
            batch.nodes[batch.users],
            batch.nodes[batch.items],
            batch.owners[batch.users],
        )
        assert set(zip(users.tolist(), (items - 81).tolist(), strict=True)) <= train
        assert not (
            (users == batch.nodes[owners]) & (items == batch.nodes[owners + batch.n_pairs])
        ).any()
    assert len(seen) > len(loaders.train)


@pytest.mark.parametrize(
    "rescale", [lambda stars, _: stars / 2, lambda stars, noise: 20 * stars - noise]
)
def test_any_scale_trains_and_is_reported_raw(ratings, tmp_path, device, rescale):
    frame = ratings.assign(rating=rescale(ratings["rating"], ratings["timestamp"] % 20))
    settings = write_dataset(tmp_path, "toy", frame) | {"use_gpu": device.type == "cuda"}
    result = recbole_pane.run("IGMC", "toy", epochs=4, **SMALL, **settings)["test_result"]
    assert (
        0.3 * frame["rating"].std() < result["mae"] < result["rmse"] < 0.9 * frame["rating"].std()
    )


@pytest.fixture(scope="module")
def igmc_file(ratings, tmp_path_factory):
    path = tmp_path_factory.mktemp("igmc") / "igmc.npz"
    recbole_pane.fit(ratings, path, model="IGMC", epochs=4, **SMALL)
    return path


@pytest.fixture(scope="module")
def strangers():
    frame = make_ratings(seed=5).sample(frac=1, random_state=0)
    return frame[:200], frame[200:]


def test_renaming_and_reordering_ids_changes_no_prediction(igmc_file, strangers, device):
    def renamed(frame):
        return frame.assign(
            **{side: "x" + frame[side].str[::-1] for side in ("user_id", "item_id")}
        )

    predictor, (pairs, history) = RatingPredictor.load(igmc_file, device), strangers
    first, second = (
        predictor.predict(pairs, history),
        predictor.predict(renamed(pairs), renamed(history)[::-1]),
    )
    assert first["rating"].tolist() == pytest.approx(second["rating"].tolist(), abs=1e-4)


@pytest.mark.parametrize("factor", [1, 20])
def test_predict_serves_strangers_on_any_scale(igmc_file, strangers, factor):
    pairs, history = strangers
    pairs[["user_id", "item_id"]].to_csv("pairs.csv", index=False)
    history.assign(rating=history["rating"] * factor).to_csv("history.csv", index=False)
    words = [
        "predict",
        str(igmc_file),
        "--history=history.csv",
        "--pairs=pairs.csv",
        "--output=o.csv",
        "--picture=p.png",
    ]
    assert main(words) == 0
    errors = pd.read_csv("o.csv")["rating"].to_numpy() / factor - pairs["rating"].to_numpy()
    assert np.sqrt(np.mean(errors**2)) < 0.85 * pairs["rating"].std()
    assert Path("p.png").stat().st_size > 0


def test_calibration_corrects_the_offset_of_a_history(igmc_file, strangers):
    predictor, (pairs, history) = RatingPredictor.load(igmc_file), strangers
    ensemble = predictor._ensemble
    for weights in ensemble.checkpoints:
        weights["output.bias"] += 0.5
    calibrated, plain = (
        (
            predictor.predict(pairs, history, calibrate=wanted)["rating"] - pairs["rating"].array
        ).mean()
        for wanted in (True, False)
    )
    assert abs(calibrated) < 0.15 < 0.3 < plain


def test_a_useless_network_gives_way_to_the_biases(igmc_file):
    random = np.random.default_rng(0)
    frame = make_ratings(seed=6).sample(frac=1, random_state=0)
    design = pd.get_dummies(frame[["user_id", "item_id"]]).to_numpy(float)
    stars = 3 + design @ random.normal(0, 0.4, design.shape[1]) + random.normal(0, 0.4, len(frame))
    frame["rating"] = stars = stars.clip(1, 5)
    known = design[400:]
    mean = stars[400:].mean()
    # A penalty of 1 is the best there is, since the noise and the biases have one variance.
    biases = np.linalg.solve(
        known.T @ known + np.eye(design.shape[1]), known.T @ (stars[400:] - mean)
    )
    best = np.linalg.norm(mean + design[:400] @ biases - stars[:400])
    predictor = RatingPredictor.load(igmc_file)
    for weights in predictor._ensemble.checkpoints:
        weights["output.weight"].normal_()
    calibrated, plain = (
        predictor.predict(frame[:400], frame[400:], calibrate=wanted)["rating"] - stars[:400]
        for wanted in (True, False)
    )
    assert np.linalg.norm(calibrated) < 1.01 * best < 0.7 * np.linalg.norm(plain)


def test_the_blend_takes_what_the_network_adds():
    by_biases, hidden, noise = torch.randn(3, 2000, dtype=torch.float64)
    by_network = 7 + 3 * (by_biases + hidden)
    blend = Blend.fit(by_network, by_biases, by_biases + hidden + noise / 10)
    assert (blend.correction(by_network, by_biases) - hidden).std() < 0.02


def test_a_history_of_one_rating_predicts_that_rating(igmc_file, strangers):
    pairs, history = strangers
    predicted = RatingPredictor.load(igmc_file).predict(pairs, history[:1].assign(rating=4.5))
    assert set(predicted["rating"]) == {4.5}


@pytest.mark.parametrize("stars", [[4.5], [4.5, 5]])
def test_a_value_inside_the_models_range_is_on_its_scale(igmc_file, ratings, stars):
    predictor = RatingPredictor.load(igmc_file)
    pairs = ratings[::20]
    added = pd.DataFrame({"user_id": "new", "item_id": ["i1", "i2"][: len(stars)], "rating": stars})
    extended = predictor.predict(pairs, added, extend=True)["rating"]
    whole_stars = added.assign(rating=added["rating"] // 1)
    assert extended.equals(predictor.predict(pairs, whole_stars, extend=True)["rating"])
    assert extended.min() < 3
    with pytest.raises(PaneError, match="scale"):
        predictor.predict(pairs, added.assign(rating=added["rating"] * 2), extend=True)


def test_the_memory_estimate_covers_evaluation():
    settings = SimpleNamespace(
        max_nodes_per_hop=200, hops=1, hidden_size_list=[32] * 4, train_batch_size=1
    )
    ml_1m = DataSize(6041, 3707, 800_000)
    # The measured peaks of evaluating ML-1M: 1,024 pairs at once, and 128.
    assert IGMC.memory_needed(settings, ml_1m, torch.device("cuda"))[0] > 1.27e9
    assert IGMC.memory_needed(settings, ml_1m, torch.device("cpu"))[0] > 0.15e9


def test_the_served_ratings_are_the_evaluators(toy):
    trainer, loaders = trained(toy, "IGMC", **SMALL)
    result, test = recbole_pane.run("IGMC", "toy", **toy, **SMALL), loaders.test.dataset
    pairs = pd.DataFrame(
        {
            f: test.id2token(f, ids)
            for f, ids in (("user_id", test.rows.users), ("item_id", test.rows.items))
        }
    )
    predicted = RatingPredictor.load(result["model_file"], "cpu").predict(pairs)["rating"]
    assert np.abs(predicted - test.rows.ratings.numpy()).mean() == pytest.approx(
        trainer.evaluate(loaders.test)["mae"], abs=1e-4
    )


def test_each_command_wants_its_own_kind_of_model(igmc_file, model_file):
    with pytest.raises(PaneError, match="does not rank"):
        recbole_pane.Recommender.load(igmc_file)
    with pytest.raises(PaneError, match="needs IGMC"):
        RatingPredictor.load(model_file)
