"""The normaliser of a softmax over many keys, in bounded memory."""

import torch
from torch import Tensor

from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.losses.precomputed import with_gradients


def saturate_(exponentials: Tensor, totals: Tensor, expected: Tensor) -> Tensor:
    """Turns each exp(s) into μ / (1 + μ), where μ = expected · softmax(s).

    A softmax expects a busy user to meet a popular item μ times, but a pair is rated only once.
    """
    return exponentials.div_(exponentials + (totals / expected).to(exponentials.dtype))


def block_gradients(
    queries: Tensor,
    keys: Tensor,
    weights: Tensor,
    expected: Tensor | None,
    counts: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each query's Σ_k count_k · exp(q·k), and the gradients of `log_partition`'s value.

    All are matrices, or stacks of them; weights, expected and counts have one column. Scores are
    cosines over a temperature, small enough to exponentiate without a shift.
    """

    def row_sums(terms: Tensor) -> Tensor:
        sums = terms.sum(-1, keepdim=True) if counts is None else terms @ counts
        return sums.to(weights.dtype)

    terms = (queries.to(keys.dtype) @ keys.mT).exp_()
    totals = row_sums(terms)
    scale = weights / (totals if expected is None else row_sums(saturate_(terms, totals, expected)))
    to_queries = terms @ (keys if counts is None else keys * counts)
    to_keys = terms.mT @ (queries * scale).to(keys.dtype)
    return totals, to_queries * scale, to_keys if counts is None else to_keys.mul_(counts)


def log_partition(
    queries: Tensor,
    keys: Tensor,
    weights: Tensor,
    dtype: torch.dtype | None = None,
    expected: Tensor | None = None,
) -> Tensor:
    """Σ_q weight_q · ln Σ_k exp(q·k), with the products taken in `dtype`.

    Each block of queries yields its gradient at once, so no score outlives its block. With each
    query's `expected` number of keys, the gradient takes saturated shares for the softmax's.
    """
    with torch.no_grad():
        low_keys, totals = keys.to(dtype or keys.dtype), torch.empty_like(weights)
        query_gradient, key_gradient = torch.empty_like(queries), torch.zeros_like(keys)
        step = users_at_once(len(keys), keys.device)
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            totals[rows, None], query_gradient[rows], to_keys = block_gradients(
                queries[rows],
                low_keys,
                weights[rows, None],
                None if expected is None else expected[rows, None],
            )
            key_gradient += to_keys
        value = weights @ totals.log()
    return with_gradients(value, (queries, query_gradient), (keys, key_gradient))
