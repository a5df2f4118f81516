"""The normaliser of a softmax over many keys, in bounded memory."""

import torch
from torch import Tensor

from recbole_pane.nn.precomputed import with_gradients
from recbole_pane.nn.ranking import users_at_once


def product_dtype(precision: str, device: torch.device) -> torch.dtype:
    """For precision "auto", bfloat16 where the hardware multiplies it natively, else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def log_partition(
    queries: Tensor, keys: Tensor, weights: Tensor, dtype: torch.dtype | None = None
) -> Tensor:
    """Σ_q weight_q · ln Σ_k exp(q·k), with the products taken in `dtype`.

    Each block of queries yields its gradient at once, so no score outlives its block. Scores
    are cosines over a temperature, small enough to exponentiate without a shift.
    """
    with torch.no_grad():
        low_queries, low_keys = queries.to(dtype or queries.dtype), keys.to(dtype or keys.dtype)
        totals = torch.empty_like(weights)
        query_gradient, key_gradient = torch.empty_like(queries), torch.zeros_like(keys)
        step = users_at_once(len(keys), keys.device)
        block = low_keys.new_empty(min(step, len(queries)), len(keys))
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            scores = torch.mm(low_queries[rows], low_keys.T, out=block[: len(queries) - start])
            exponentials = scores.exp_()
            totals[rows] = exponentials.sum(1)
            scale = (weights[rows] / totals[rows])[:, None]
            torch.mul(exponentials @ low_keys, scale, out=query_gradient[rows])
            key_gradient += exponentials.T @ (queries[rows] * scale).to(low_keys.dtype)
        value = weights @ totals.log()
    return with_gradients(value, (queries, query_gradient), (keys, key_gradient))
