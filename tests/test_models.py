"""One contract for every model, and the accelerated ones against RecBole's own."""

import pytest
import torch
from helpers import assert_close, assert_same_weights, dense_adjacency, epochs, prepare, trained
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from recbole.utils import get_model

import recbole_pane
from recbole_pane.training.reopen import load_data_and_model

RANKERS = [
    ("PANEGNN", {}),
    ("PANEGNN", {"recipe": "paper"}),
    ("PANEGNN", {"softmax": "sampled", "softmax_samples": 20}),
    ("LightGCN", {}),
    *[("SGL", {"type": kind}) for kind in ("ED", "ND", "RW")],
    ("NCL", {"warm_up_step": 1, "m_step": 3}),
    ("NGCF", {"node_dropout": 0.1}),
    *[
        (name, {})
        for name in (
            "BPR",
            "EASE",
            "ItemKNN",
            "Pop",
            "SiReN",
            "LRGCCF",
            "SGCN",
            "SignedEASE",
            "NeuMF",
        )
    ],
]
MODELS = [*RANKERS, ("IGMC", {"max_nodes_per_hop": 4, "checkpoint_step": 1})]


@pytest.mark.parametrize(("model", "own"), MODELS)
def test_a_resumed_run_equals_an_uninterrupted_one(toy, model, own):
    whole = recbole_pane.run(model, "toy", **toy | epochs(model, 4), **own)
    first_half = recbole_pane.run(model, "toy", **toy | epochs(model, 2), **own)
    resumed = recbole_pane.run(resume=first_half["model_file"], **epochs(model, 4))
    assert_same_weights(whole, resumed)
    assert resumed["best_valid_result"] == whole["best_valid_result"]
    assert resumed["test_result"] == whole["test_result"]


@pytest.mark.parametrize(("model", "own"), MODELS)
def test_recboles_evaluator_gives_our_figures_from_the_saved_file(toy, device, model, own):
    settings = toy | epochs(model, 4) | {"use_gpu": device.type == "cuda", "refit": True}
    result = recbole_pane.run(model, "toy", **settings, **own)
    config, reopened, _, _, _, test = load_data_and_model(result["model_file"])
    stock = Trainer(config, reopened).evaluate(test, load_best_model=False)
    assert stock == pytest.approx(result["test_result"], abs=1.1e-4)


@pytest.mark.parametrize(("model", "own"), RANKERS[:-1])
def test_predict_agrees_with_full_sort_predict(toy, device, model, own):
    model = trained(toy, model, use_gpu=device.type == "cuda", **own)[0].model.eval()
    users, items = torch.arange(1, 6, device=device), torch.arange(model.n_items, device=device)
    pairs = dict(zip(("user_id", "item_id"), torch.cartesian_prod(users, items).T, strict=True))
    full = model.full_sort_predict(Interaction({"user_id": users}))
    assert full.isfinite().all()
    assert_close(model.predict(Interaction(pairs)), full)


@pytest.mark.parametrize(
    ("model", "own"),
    [entry for entry in RANKERS[:-1] if entry[0] not in ("EASE", "ItemKNN", "Pop", "SignedEASE")],
)
def test_a_replayed_cuda_graph_trains_as_plain_steps_do(toy, model, own):
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    losses = []
    for replays in (True, False):
        trainer, loaders = prepare(toy, model, use_gpu=True, **own)
        runner = trainer.runner(loaders.train)
        assert runner._replay
        runner._replay = runner._replay if replays else None
        losses.append([runner.run(epoch) for epoch in range(6)])
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def as_sparse(adjacency):
    pattern, size = adjacency.pattern, len(adjacency.pattern.offsets) - 1
    rows = torch.repeat_interleave(pattern.offsets.diff())
    index = torch.stack([rows, pattern.columns]).long()
    return torch.sparse_coo_tensor(index, adjacency.values, (size, size), check_invariants=True)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("LightGCN", {"reg_weight": 0.1}),
        ("LightGCN", {"reg_weight": 0.1, "require_pow": False}),
        *[("SGL", {"type": kind, "require_pow": False}) for kind in ("ED", "ND", "RW")],
        (
            "NCL",
            {
                "require_pow": False,
                "reg_weight": 0.1,
                "warm_up_step": 0,
                "num_clusters": 7,
                "ssl_reg": 1e-3,
                "proto_reg": 1e-3,
                "alpha": 1.5,
            },
        ),
        ("NGCF", {"message_dropout": 0}),
        ("BPR", {}),
    ],
)
def test_loss_and_gradients_match_the_stock_class(toy, device, model, own):
    trainer, loaders = prepare(toy, model, use_gpu=device.type == "cuda", **own)
    ours, stock = trainer.model, get_model(model)(trainer.config, loaders.train.dataset).to(device)
    assert isinstance(ours, type(stock))
    stock.load_state_dict(dict(ours.named_parameters()))
    ours.begin_epoch(0)
    if model == "SGL":
        views = [[as_sparse(a) for a in view] for view in ours.views]
        stock.sub_graph1, stock.sub_graph2 = (v if own["type"] == "RW" else v[0] for v in views)
    if model == "NCL":
        vars(stock).update(ours.named_buffers())
    batch, losses = next(iter(loaders.train)), []
    for each in (ours, stock):
        loss = each.calculate_loss(batch)
        losses.append(sum(loss) if isinstance(loss, tuple) else loss)
        losses[-1].backward()
    assert_close(*losses)
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        assert_close(mine.grad, theirs.grad)


@pytest.mark.parametrize(("name", "is_summed"), [("SGL", True), ("NCL", False)])
def test_the_squared_penalty_is_on_the_scale_of_the_bpr_loss(toy, name, is_summed):
    trainer, loaders = prepare(toy, name, reg_weight=0.5)
    model, batch = trainer.model, next(iter(loaders.train))
    penalised = model.calculate_loss(batch)
    plain = prepare(toy, name, reg_weight=0)[0].model.calculate_loss(batch)
    halves = sum(
        rows.square().sum(1) / 2 for rows in model.triples(model.get_ego_embeddings(), batch)
    )
    assert_close(penalised - plain, 0.5 * (halves.sum() if is_summed else halves.mean()), 1e-3)


@pytest.mark.parametrize("kind", ["ED", "ND", "RW"])
def test_an_sgl_view_is_a_smaller_graph_normalised_anew(toy, kind):
    model = prepare(toy, "SGL", type=kind, drop_ratio=0.3)[0].model
    model.begin_epoch(0)
    first, second = (as_sparse(view[-1]).to_dense() for view in model.views)
    edges = first[: model.n_users, model.n_users :] > 0
    assert float(edges.sum()) / len(model.graph) == pytest.approx(
        0.49 if kind == "ND" else 0.7, abs=0.1
    )
    assert_close(first, dense_adjacency(edges.double()))
    assert not torch.equal(first, second)


def test_ease_matches_the_stock_class(toy):
    trainer, loaders = prepare(toy, "EASE")
    stock = get_model("EASE")(trainer.config, loaders.train.dataset)
    users = Interaction({"user_id": torch.arange(20)})
    assert_close(trainer.model.full_sort_predict(users), stock.full_sort_predict(users))


def dense_edges(model, rows):
    edges = torch.zeros(model.n_users + model.n_items, model.n_users + model.n_items)
    edges[rows.users, rows.items + model.n_users] = 1
    return edges + edges.T


def test_lrgccf_matches_a_dense_reference(toy):
    trainer, loaders = prepare(toy, "LRGCCF", n_layers=2)
    model = trainer.model
    edges = dense_edges(model, loaders.train.dataset.rows.likes).fill_diagonal_(1)
    matrix = edges / edges.sum(0).sqrt() / edges.sum(1, keepdim=True).sqrt()
    layers = [matrix.matrix_power(n) @ model.get_ego_embeddings() for n in range(3)]
    assert_close(model.embed(), torch.cat(layers, dim=1))


def test_sgcn_matches_a_dense_reference(toy):
    trainer, loaders = prepare(toy, "SGCN", n_layers=2)
    model, rows = trainer.model, loaders.train.dataset.rows
    plus, minus = (
        torch.nn.functional.normalize(dense_edges(model, r), p=1)
        for r in (rows.likes, rows.dislikes)
    )
    x = model.get_ego_embeddings()
    b = model.balanced[0](torch.cat([plus @ x, x], 1)).tanh()
    u = model.unbalanced[0](torch.cat([minus @ x, x], 1)).tanh()
    wanted = [
        model.balanced[1](torch.cat([plus @ b, minus @ u, b], 1)),
        model.unbalanced[1](torch.cat([plus @ u, minus @ b, u], 1)),
    ]
    assert_close(model.embed(), torch.cat(wanted, 1).tanh())
