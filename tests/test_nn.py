import pytest
import torch
from helpers import assert_close, dense_adjacency, dense_propagation, random_graph
from torch.nn.functional import softplus

from recbole_pane.nn import blocks
from recbole_pane.nn.ease import ease_weights
from recbole_pane.nn.kmeans import prototypes
from recbole_pane.nn.layers import dropout, unit
from recbole_pane.nn.losses.sampled_softmax import SampledPartition
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.nn.losses.softmax import log_partition
from recbole_pane.nn.sparse.spectral import singular_vectors


def assert_matches(ours, reference, shapes, device, tolerance=1e-5):
    """Values and gradients, against float64 autograd."""
    exact = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    single = [x.detach().float().to(device).requires_grad_() for x in exact]
    got, wanted = ours(*single), reference(*exact)
    direction = torch.randn_like(wanted)
    got.backward(direction.to(got))
    wanted.backward(direction)
    assert_close(got, wanted, tolerance)
    for x, y in zip(single, exact, strict=True):
        assert_close(x.grad, y.grad, tolerance)


@pytest.mark.parametrize(("n_layers", "width"), [(0, 4), (1, 70), (3, 64)])
def test_propagation(device, n_layers, width):
    graph, edges = random_graph(9, 400, 0.6, device)
    assert_matches(
        lambda x: graph.normalised().propagate(x, n_layers),
        lambda x: dense_propagation(edges, x, n_layers),
        [(409, width)],
        device,
    )


def test_reduced_propagation_sums_long_rows_without_loss():
    device = torch.device("cpu")
    graph, edges = random_graph(3, 4000, 0.9, device)
    nodes = torch.rand(4003, 64) + 1
    got = graph.normalised().reduced.propagate(nodes, 2)
    assert got.dtype == torch.float32
    assert_close(got, dense_propagation(edges, nodes.double(), 2), 0.02)


def test_directed_product(device):
    graph, edges = random_graph(7, 9, device=device)
    weights, matrix = torch.rand(2, len(graph)), torch.zeros(16, 16, dtype=torch.float64)
    users, items = edges.nonzero().T
    matrix[users, items + 7], matrix[items + 7, users] = weights.double()
    adjacency = graph.directed(*weights.to(device))
    assert_matches(lambda x: adjacency @ x, lambda x: matrix @ x, [(16, 3)], device)


def test_pair_scores(device):
    graph, edges = random_graph(9, 400, 0.6, device)
    assert_matches(
        graph.pair_scores, lambda u, i: (u @ i.T)[edges > 0], [(9, 66), (400, 66)], device
    )


def test_unit(device):
    assert_matches(unit, torch.nn.functional.normalize, [(9, 5)], device)


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-5), (torch.bfloat16, 3e-2)])
def test_log_partition_over_several_blocks(device, monkeypatch, dtype, tolerance):
    monkeypatch.setitem(blocks._BLOCK_SCORES, device.type, 1)
    weights = torch.rand(150)
    assert_matches(
        lambda q, k: log_partition(q, k, weights.to(device), dtype),
        lambda q, k: weights.double() @ (q @ k.T).logsumexp(1),
        [(150, 4), (30, 4)],
        device,
        tolerance,
    )


def test_saturation_gives_the_gradient_of_a_logistic_loss(device):
    weights, expected = torch.rand(20), torch.rand(20) * 30 + 1

    def reference(q, k):
        scores = q @ k.T
        logits = scores + (expected.log() - scores.logsumexp(1)).detach()[:, None]
        loss = (softplus(logits).sum(1) / logits.sigmoid().sum(1).detach()) @ weights.double()
        return loss + (weights.double() @ scores.logsumexp(1) - loss).detach()

    assert_matches(
        lambda q, k: log_partition(q, k, weights.to(device), None, expected.to(device)),
        reference,
        [(20, 4), (30, 4)],
        device,
    )


@pytest.mark.parametrize("saturates", [False, True])
def test_sampled_partition_is_exact_when_it_draws_everything(device, monkeypatch, saturates):
    monkeypatch.setitem(blocks._BLOCK_SCORES, device.type, 1)
    sampled = SampledPartition(300, popularity(torch.randint(40, (99,)), 40, 0.75).to(device), 1000)
    weights, expected = torch.rand(2, 300) + 0.1

    def through(partition, dtype):
        def loss(u, i):
            return partition(u, i, weights.to(u), dtype, expected.to(u) * 20 if saturates else None)

        return loss

    exact = through(log_partition, torch.float64)
    assert_matches(
        through(sampled, torch.float32), lambda u, i: exact(u, i[1:]), [(300, 4), (40, 4)], device
    )


def test_sampled_partition_is_unbiased_and_draws_every_item(device):
    graph, _ = random_graph(1024, 200, 0.05, device)
    sampled = SampledPartition(1024, popularity(graph.items, 200, 0.75), 60)
    users, items = (torch.randn(n, 4, device=device) * 0.7 for n in (1024, 200))
    one_user = (torch.arange(1024, device=device) == 700).float()
    estimates = torch.stack([sampled(users, items, one_user, torch.float32) for _ in range(300)])
    assert estimates.std() > 0
    assert_close(estimates.exp().mean(), (items[1:] @ users[700]).exp().sum(), 0.02)
    assert set(sampled.draw().flatten().tolist()) >= set(range(1, 200))


def test_unrated_sampler_follows_the_weights_of_the_unrated(device):
    graph, edges = random_graph(6, 12, 0.5, device)
    weights = torch.arange(12.0, dtype=torch.float64)
    sampler = UnratedSampler(graph.users, graph.items, 6, weights.to(device))
    draws = sampler.draw(torch.arange(6, device=device), 20_000).cpu()
    shares = torch.stack([row.bincount(minlength=12) for row in draws]) / 20_000
    wanted = torch.nn.functional.normalize(weights * (1 - edges), p=1)
    assert (shares[wanted == 0] == 0).all()
    assert (shares - wanted).abs().max() < 0.015


def test_a_user_who_rated_everything_draws_the_padding():
    sampler = UnratedSampler(
        torch.tensor([0, 0]), torch.tensor([1, 2]), 1, torch.tensor([0.0, 1, 1])
    )
    assert sampler.draw(torch.tensor([0]), 5).tolist() == [[0] * 5]


@pytest.mark.parametrize(("n_items", "k"), [(5, 5), (1001, 1), (1001, 10), (4099, 20)])
def test_top_k(device, n_items, k):
    scores = torch.randn(20, n_items, device=device)
    scores[:, ::3] = -torch.inf
    values, items = blocks.top_k(scores, k)
    assert torch.equal(values, scores.topk(k).values)
    assert torch.equal(scores.gather(1, items), values)


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_dropout_keeps_the_mean(rate):
    dropped = dropout(torch.ones(301, 333), rate, training=True)
    assert float((dropped == 0).float().mean()) == pytest.approx(rate, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)


def test_singular_vectors(device):
    graph, edges = random_graph(30, 20, device=device)
    vectors, values = singular_vectors(graph.normalised(), 30, 5)
    assert_close(values, torch.linalg.svdvals(dense_adjacency(edges)[:30, 30:])[:5], 1e-3)
    assert_close(graph.normalised() @ vectors, vectors * values, 1e-2)


def test_ease_weights_solve_each_items_regression(device):
    graph, edges = random_graph(30, 8, device=device)
    liked = torch.rand(len(graph)) < 0.6
    inputs, likes = edges.clone(), edges.clone()
    inputs[edges > 0], likes[edges > 0] = torch.where(liked, 1, 0.5).double(), liked.double()
    weights = ease_weights(
        graph, inputs[edges > 0].float().to(device), liked.float().to(device), 2.0
    )
    for item in range(1, 8):
        others = inputs * (torch.arange(8) != item)
        wanted = torch.linalg.solve(others.T @ others + 2 * torch.eye(8), others.T @ likes[:, item])
        assert_close(weights[:, item], wanted)


def test_prototypes_are_a_fixed_point_of_k_means(device):
    points = torch.randn(60, 3, device=device)
    centroids, clusters = prototypes(points, 4)
    means = torch.stack([points[clusters == n].mean(0) for n in range(4)])
    assert_close(centroids, unit(means))
    assert torch.equal(torch.cdist(points, means).argmin(1), clusters)
    assert len(prototypes(points, 1000)[0]) == 60
