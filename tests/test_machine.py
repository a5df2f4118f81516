"""Limits come from cgroup trees made here, and GPUs are mocks."""

import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from helpers import python

from recbole_pane import PaneError
from recbole_pane.data import download
from recbole_pane.experiments.tune import cluster
from recbole_pane.nn.precision import product_dtype
from recbole_pane.nn.sparse import triton_support
from recbole_pane.output.files import write_text
from recbole_pane.system import machine
from recbole_pane.training import workers
from recbole_pane.training.config import build_config

CPU = torch.device("cpu")
V2 = "30 1 0:26 {root} {tree} rw shared:4 - cgroup2 cgroup2 rw"
V1 = """31 1 0:27 {root} {tree}/cpu rw - cgroup cgroup rw,cpu,cpuacct
32 1 0:28 {root} {tree}/memory rw - cgroup cgroup rw,memory
33 1 0:29 / {tree}/unified rw - cgroup2 cgroup2 rw"""
TREES = {
    "none": ("", "", "/", {}, 16, 9000),
    "v2 container": (
        "0::/",
        V2,
        "/",
        {
            "cpu.max": "250000 100000",
            "memory.max": 1000,
            "memory.current": 700,
            "memory.stat": "anon 300\ninactive_file 300\nactive_file 100",
        },
        2,
        700,
    ),
    "v2 nested": (
        "0::/slurm/job/step",
        V2,
        "/",
        {
            "slurm/cpu.max": "400000 100000",
            "slurm/job/cpu.max": "800000 100000",
            "slurm/job/step/cpu.max": "max 100000",
            "slurm/job/memory.max": 2000,
            "slurm/job/memory.current": 500,
            "slurm/job/step/memory.max": "max",
            "slurm/other/memory.max": 1,
        },
        4,
        1500,
    ),
    "v1 nested": (
        "3:cpu,cpuacct:/job/step\n2:memory:/job/step\n0::/",
        V1,
        "/",
        {
            "cpu/job/cpu.cfs_quota_us": 300000,
            "cpu/job/cpu.cfs_period_us": 100000,
            "cpu/job/step/cpu.cfs_quota_us": -1,
            "cpu/job/step/cpu.cfs_period_us": 100000,
            "memory/job/memory.limit_in_bytes": 3000,
            "memory/job/memory.usage_in_bytes": 1000,
            "memory/job/memory.stat": "inactive_file 0\ntotal_inactive_file 400",
            "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
        },
        3,
        2400,
    ),
    "v1 container": (
        "3:cpu,cpuacct:/docker/a\n2:memory:/docker/a",
        V1,
        "/docker/a",
        {
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 500,
            "memory/memory.usage_in_bytes": 100,
        },
        1,
        400,
    ),
}


@pytest.mark.parametrize("name", TREES)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, name):
    groups, mounts, root, files, n_cpus, n_bytes = TREES[name]
    write_text("proc/cgroup", groups)
    write_text("proc/mountinfo", mounts.format(root=root, tree=rf"{tmp_path}/a\040tree"))
    for path, value in files.items():
        write_text(f"a tree/{path}", f"{value}\n")
    monkeypatch.setattr(machine, "_OWN_PROCESS", Path("proc"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=9000))
    assert machine.usable_cpus() == n_cpus
    assert machine.free_memory(CPU) == n_bytes


def mock_gpu(monkeypatch, capability, builds="sm_75 sm_80 sm_90a"):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Mock GPU")


@pytest.mark.parametrize(
    ("capability", "builds"),
    [((8, 9), "sm_80"), ((9, 0), "sm_90a"), ((12, 0), "sm_90 compute_90"), ((9, 4), "gfx942")],
)
def test_a_supported_gpu_is_chosen(monkeypatch, capability, builds):
    mock_gpu(monkeypatch, capability, builds)
    assert machine.choose_device(None).type == "cuda"
    assert machine.choose_device("cuda:0") == torch.device("cuda", 0)
    for name in ("cuda:1", "gpu", "cpu:x", 3):
        with pytest.raises(PaneError, match="only cpu and 1 GPUs"):
            machine.choose_device(name)


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (12, 0)])
def test_an_unsupported_gpu_gives_way_to_the_cpu(monkeypatch, caplog, capability):
    mock_gpu(monkeypatch, capability)
    assert machine.choose_device(None) == CPU
    assert "does not support the Mock GPU" in caplog.text
    with pytest.raises(PaneError, match="does not support the Mock GPU"):
        machine.choose_device("cuda")


@pytest.mark.parametrize(
    ("capability", "cache", "failure", "reason"),
    [
        ((8, 0), "cache", None, ""),
        ((6, 1), "cache", None, "does not support the Mock GPU"),
        ((8, 0), "file/cache", None, "no writable cache"),
        ((8, 0), "cache", RuntimeError("no C compiler"), "no C compiler"),
    ],
)
def test_triton_is_used_only_where_it_works(
    monkeypatch, caplog, capability, cache, failure, reason
):
    Path("file").touch()
    mock_gpu(monkeypatch, capability)
    monkeypatch.setenv("TRITON_CACHE_DIR", cache)
    monkeypatch.setattr(triton_support, "find_spec", Mock())
    monkeypatch.setattr(triton_support, "_try_a_kernel", Mock(side_effect=failure))
    assert triton_support.has_triton.__wrapped__(torch.device("cuda")) == (not reason)
    assert reason in caplog.text


def test_sparse_products_neither_warn_nor_touch_the_filters():
    code = """
import warnings, torch
warnings.simplefilter("error", UserWarning)
before = list(warnings.filters)
from recbole_pane.nn.sparse.pattern import SparsePattern
ones = torch.ones(1, 2)
dots = SparsePattern(torch.tensor([0, 1]), torch.tensor([0])).dots(ones, ones)
print(dots.item(), warnings.filters == before)
"""
    assert python(code).split() == ["2.0", "True"]


@pytest.mark.parametrize("fails", [True, False])
def test_a_failing_nccl_rank_does_not_wait_for_the_others(monkeypatch, fails):
    mock_gpu(monkeypatch, (8, 0))
    endings = []
    distributed = torch.distributed
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(distributed, "is_torchelastic_launched", lambda: True)
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(distributed, "init_process_group", Mock())
    monkeypatch.setattr(distributed, "is_initialized", lambda: not endings)
    monkeypatch.setattr(distributed, "destroy_process_group", lambda: endings.append("wait"))
    monkeypatch.setattr(
        distributed.distributed_c10d, "_abort_process_group", lambda: endings.append("abort")
    )
    if fails:
        with pytest.raises(MemoryError):
            workers.Workers().run(Mock(side_effect=MemoryError), {})
    else:
        workers.Workers().run(Mock(), {})
    assert endings == ["abort" if fails else "wait"]


@pytest.fixture
def large_download(monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("Big.inter", "x" * 200_000)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(archive.tell()))
            self.end_headers()
            self.wfile.write(archive.getvalue())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_LARGE_BYTES", 1000)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/Big.zip"
        server.shutdown()


@pytest.mark.parametrize(("is_terminal", "answer"), [(True, "y\n"), (True, "\n"), (False, "")])
def test_a_large_download_states_its_size_and_asks_a_terminal(
    large_download, monkeypatch, capsys, caplog, is_terminal, answer
):
    monkeypatch.setattr("sys.stdin", Mock(isatty=lambda: is_terminal, readline=lambda: answer))
    if answer == "\n":
        with pytest.raises(PaneError, match="was not downloaded"):
            download.download_dataset(large_download, Path("big"), "big")
        assert not list(Path().iterdir())
    else:
        download.download_dataset(large_download, Path("big"), "big")
        assert Path("big/big.inter").is_file()
        assert "0.2 MB" in caplog.text
    assert ("0.2 MB. Download it?" in capsys.readouterr().err) == is_terminal


def test_a_processor_that_is_held_to_avx2_trains_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    for capability, dtype in (("AVX512", torch.bfloat16), ("AVX2", torch.float32)):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", Mock(return_value=capability))
        assert product_dtype("auto", CPU) == dtype


@pytest.fixture
def old_first_gpu(monkeypatch):
    """GPU 0 is too old for this PyTorch, and GPUs 1 and 2 are fine."""
    mock_gpu(monkeypatch, None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", Mock())
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda gpu: (8, 0) if gpu.index else (5, 0)
    )
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_runs_and_ray_pass_over_an_unsupported_gpu(old_first_gpu):
    assert build_config("BPR", "toy", None, {})["device"] == torch.device("cuda", 1)
    assert build_config("BPR", "toy", None, {"gpu_id": 2})["device"] == torch.device("cuda", 2)
    with pytest.raises(PaneError, match="does not support"):
        build_config("BPR", "toy", None, {"gpu_id": 0})
    assert cluster._devices(None) == ["1", "2"]


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_workers_take_supported_gpus_and_a_backend_that_is_there(
    old_first_gpu, monkeypatch, has_nccl, backend
):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.distributed, "is_torchelastic_launched", lambda: True)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", Mock())
    job = Mock()
    workers.Workers().run(job, {})
    assert torch.distributed.init_process_group.call_args.args == (backend,)
    assert job.call_args.args[0] == {"gpu_id": 2}
