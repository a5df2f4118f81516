"""Gradients and steps that are written by hand, against PyTorch's own."""

import pytest
import torch
from helpers import assert_close, random_graph
from torch.nn.functional import logsigmoid, normalize, softplus

from recbole_pane.nn.pane.fold_in import VECTOR_PENALTY, FeedbackFit, OrdinalFit, SoftmaxFit
from recbole_pane.nn.pane.ordinal import Levels
from recbole_pane.nn.pane.vectors import with_bias
from recbole_pane.training.optimiser import FusedAdam


def autograd(loss, point):
    exact = point.double().requires_grad_()
    return torch.autograd.grad(loss(exact), exact)[0]


@pytest.mark.parametrize("saturates", [False, True])
def test_folding_in_interest(saturates):
    target, point = torch.randn(2, 7, 4)
    keys = torch.randn(30, 4)
    expected = torch.rand(7, 1) * 20 + 1 if saturates else None

    def loss(point):
        users = 2.5 * normalize(point)
        scores = users @ keys.double().T
        normaliser = scores.logsumexp(1)
        if saturates:
            logits = scores + expected.log() - normaliser.detach()[:, None]
            normaliser = softplus(logits).sum(1) / logits.sigmoid().sum(1).detach()
        return (normaliser - (users * target).sum(1)).sum() / 2.5

    point = normalize(point)
    fit = SoftmaxFit(target, keys, expected, torch.tensor(2.5))
    assert_close(fit.gradient(point), autograd(loss, point))


@pytest.mark.parametrize("reg", [0.25, 1.0, 3.0])
def test_folding_in_disinterest(reg):
    graph, edges = random_graph(7, 30)
    items = with_bias(torch.randn(30, 3), torch.randn(30), of_users=False)
    point = with_bias(torch.randn(7, 3), torch.randn(7), of_users=True)
    stars = torch.randint(1, 6, (len(graph),))
    levels = Levels([1.5, 2.5, 4.5], [-2.0, -1.0, 1.5])
    cuts = torch.tensor([-torch.inf, -2.0, -1.0, 0.0, 1.5, torch.inf])

    def loss(point):
        users = with_bias(point[:, :3], point[:, 3], of_users=True)
        t = (users @ items.double().T)[edges > 0]
        chances = (t + cuts[stars]).sigmoid() - (t + cuts[stars - 1]).sigmoid()
        penalty = VECTOR_PENALTY * point[:, :3].square().sum() + 2 * point[:, 3].square().sum()
        return reg * penalty - chances.log().sum()

    fit = OrdinalFit(graph.user_rows, levels.bounds(stars.float(), stars < 4), items, reg)
    assert_close(fit.gradient(point), autograd(loss, point))


@pytest.mark.parametrize("weight", [40.0, -0.5])
def test_folding_in_under_the_papers_losses(weight):
    graph, edges = random_graph(7, 30)
    items = torch.randn(30, 4)
    point = torch.randn(7, 4)
    factors = torch.where(torch.rand(len(graph)) < 0.4, 3.0, 1.0)
    others = torch.randint(1, 30, (20,))

    def loss(point):
        scores = point @ items.double().T
        margins = (factors * scores[edges > 0])[:, None] - scores[graph.users][:, others]
        shares = normalize(1 - edges[graph.users][:, others], p=1)
        losses = -abs(weight) * shares * logsigmoid(margins if weight > 0 else -margins)
        return losses.sum() + 0.05 * point[graph.users].square().sum()

    fit = FeedbackFit(graph.user_rows, factors, items, others, weight, 0.05)
    assert_close(fit.gradient(point), autograd(loss, point))


@pytest.mark.parametrize("reference", [torch.optim.Adam, torch.optim.AdamW])
@pytest.mark.parametrize("decay", [0.0, 0.1])
def test_the_optimiser_steps_as_pytorchs_does(device, reference, decay):
    starts = torch.randn(3, 5, 4, device=device)
    ours, theirs = ([torch.nn.Parameter(start.clone()) for start in starts] for _ in range(2))
    groups = [{"params": theirs[:2], "lr": 0.1}, {"params": theirs[2:], "lr": 0.01}]
    optimisers = (
        FusedAdam([(ours[:2], 0.1), (ours[2:], 0.01)], decay, reference is torch.optim.AdamW, 0.7),
        reference(groups, betas=(0.7, 0.999), weight_decay=decay),
    )
    for step in range(6):
        for parameters, optimiser in zip((ours, theirs), optimisers, strict=True):
            for parameter in parameters:
                parameter.grad = parameter.detach().cos()
            if step % 2:
                parameters[0].grad = None
            optimiser.step()
    assert_close(torch.stack(ours), torch.stack(theirs))
    assert not torch.allclose(torch.stack(ours), starts)
