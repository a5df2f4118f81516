"""Whether the Triton kernels can run here."""

import os
import tempfile
from functools import cache
from importlib.util import find_spec
from logging import getLogger
from pathlib import Path

import torch

_LOWEST_CAPABILITY = (7, 0)


@cache
def has_triton(gpu: torch.device) -> bool:
    """Whether Triton can compile for `gpu`. If not, the log says why, once."""
    obstacle = _obstacle(gpu)
    if obstacle:
        getLogger(__name__).warning("Using PyTorch's slower sparse kernels: %s.", obstacle)
    return obstacle is None


def _obstacle(gpu: torch.device) -> str | None:
    if find_spec("triton") is None:
        return "Triton is not installed"
    # On such a GPU the compiler may abort the process, so it is not even tried.
    if torch.cuda.get_device_capability(gpu) < _LOWEST_CAPABILITY:
        return f"Triton does not support the {torch.cuda.get_device_name(gpu)}"
    try:
        _try_the_cache()
    except (OSError, RuntimeError) as error:
        return f"Triton has no writable cache ({error}). Set TRITON_CACHE_DIR"
    try:
        _try_a_kernel(gpu)
    except Exception as error:  # from Triton, its assembler, or the C compiler for its launcher
        cause = str(error).strip().partition("\n")[0]
        return f"Triton cannot compile here ({type(error).__name__}: {cause})"
    return None


def _try_the_cache() -> None:
    """One kernel may be cached already, so its success does not show that others can be."""
    folder = os.environ.get("TRITON_CACHE_DIR")
    if not folder:
        folder = str(Path(os.environ.get("TRITON_HOME") or Path.home(), ".triton", "cache"))
    Path(folder).mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _try_a_kernel(gpu: torch.device) -> None:
    from recbole_pane.nn.sparse.triton_kernels import add_product, segments

    offsets = torch.arange(2, dtype=torch.int32, device=gpu)
    out = torch.zeros(1, 64, dtype=torch.float32, device=gpu)
    add_product(out, segments(offsets, 1), offsets[:1], out.new_ones(1), torch.ones_like(out))
