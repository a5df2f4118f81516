"""The one place that knows the machine: its CPUs, its memory and its GPUs."""

import os
import re
from collections.abc import Iterator
from logging import getLogger
from pathlib import Path

import psutil
import torch

from recbole_pane.errors import PaneError

logger = getLogger(__name__)

_OWN_PROCESS = Path("/proc/self")
# The limit, the usage, and the prefix of the counts in memory.stat: for cgroup v2, then v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def usable_cpus() -> int:
    """The whole CPUs that this process can keep busy, under its affinity and every CPU quota."""
    counts = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts = [len(os.sched_getaffinity(0))]
    for group in _control_groups("cpu"):
        quota = _words(group / "cpu.max")
        quota = quota or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            counts.append(int(quota[0]) // int(quota[1]))
    return max(1, min(counts))


def free_memory(device: torch.device) -> int:
    """The bytes that this process can still take on `device`, under every memory limit."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    amounts = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            limit = _number(group / limit_file)
            if limit is not None:
                amounts.append(limit - _held_memory(group, usage_file, prefix))
    return max(0, min(amounts))


def choose_device(name: str | torch.device | None) -> torch.device:
    """The device to compute on.

    Args:
        name: `cpu`, `cuda` or `cuda:N`. By default a GPU, if there is one that the installed
            PyTorch supports, and otherwise the CPU.

    Raises:
        PaneError: The named device is not there, or is not supported.
    """
    if name is None:
        return _default_device()
    if re.fullmatch(r"cpu(:0)?", str(name)):
        return torch.device("cpu")
    n_gpus = torch.cuda.device_count()
    gpus = [f"cuda:{index}" for index in range(n_gpus)]
    if not gpus or str(name) not in ["cuda", *gpus]:
        raise PaneError(f"--device is {str(name)!r}, but there are only cpu and {n_gpus} GPUs.")
    device = torch.device(name)
    if not _is_supported(device):
        raise PaneError(f"{_mismatch(device)} Install a build that does, or use the CPU.")
    return device


def supported_gpus() -> list[int]:
    """The numbers of the GPUs that the installed PyTorch can compute on."""
    numbers = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return [number for number in numbers if _is_supported(torch.device("cuda", number))]


def _default_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    usual = torch.device("cuda")
    if _is_supported(usual):
        return usual
    gpus = supported_gpus()
    device = torch.device("cuda", gpus[0]) if gpus else torch.device("cpu")
    logger.warning("%s Using %s.", _mismatch(usual), device)
    return device


def _is_supported(gpu: torch.device) -> bool:
    """Compiled code (sm) runs on later GPUs of its generation; PTX (compute) on all later ones."""
    builds = re.findall(r"(sm|compute)_(\d+)(\d)(a?)", " ".join(torch.cuda.get_arch_list()))
    capability = torch.cuda.get_device_capability(gpu)
    for form, major, minor, is_specific in builds:
        built_for = (int(major), int(minor))
        is_portable = not is_specific and (form == "compute" or built_for[0] == capability[0])
        if built_for == capability or (is_portable and built_for < capability):
            return True
    return not builds  # ROCm names its targets otherwise


def _mismatch(gpu: torch.device) -> str:
    major, minor = torch.cuda.get_device_capability(gpu)
    return (
        f"PyTorch {torch.__version__} does not support the {torch.cuda.get_device_name(gpu)} "
        f"(compute capability {major}.{minor})."
    )


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, whose limits all apply."""
    own_groups = {}
    for line in _text(_OWN_PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            own_groups["cgroup2"] = Path(group)
        elif controller in controllers.split(","):
            own_groups["cgroup"] = Path(group)
    for line in _text(_OWN_PROCESS / "mountinfo").splitlines():
        fields = line.split()
        file_system = fields[fields.index("-") + 1]
        has_controller = file_system == "cgroup2" or controller in fields[-1].split(",")
        if file_system not in own_groups or not has_controller:
            continue
        # A container mounts only its own part of the tree.
        root, mount_point = (Path(_unescaped(field)) for field in fields[3:5])
        own = own_groups[file_system]
        below = own.relative_to(root) if own.is_relative_to(root) else Path()
        yield from (mount_point / level for level in (below, *below.parents))


def _held_memory(group: Path, usage_file: str, prefix: str) -> int:
    """What the group's processes use, less the cached files that the kernel would drop."""
    usage = _number(group / usage_file)
    if usage is None:
        return psutil.Process().memory_info().rss
    words = _words(group / "memory.stat")
    counts = dict(zip(words[::2], words[1::2], strict=False))
    cached = sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, usage - cached)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _number(path: Path) -> int | None:
    text = _text(path).strip()
    return int(text) if text.isdecimal() else None


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
