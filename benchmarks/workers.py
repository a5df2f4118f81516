"""The peak memory of each process of `run_recbole`, alone and with several Gloo workers."""

import argparse
import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import in_new_process

SETTINGS = {"epochs": 3, "valid_users": 5000, "state": "ERROR", "show_progress": False}


def write_dataset(folder, shape):
    from generator import generate

    import recbole_pane

    recbole_pane.import_ratings(generate(*shape), "made", folder)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def peak_bytes(pid):
    """Linux's high-water mark of the resident memory. A process that has ended has none."""
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def measure(data_path, n_workers, flags):
    """The peaks of the `n_workers` largest processes, and the run's result."""
    words = ["--dataset=made", f"--data_path={data_path}", "--result_file=result.json"]
    words += [f"--nproc={n_workers}", "--ip=127.0.0.1", f"--port={free_port()}", "--use_gpu=False"]
    peaks = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.yaml").write_text(json.dumps(SETTINGS))
        words += ["--config_files", "settings.yaml"]
        command = [sys.executable, "-m", "recbole_pane.cli.run_recbole", *words, *flags]
        run = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                for process in (run, *run.children()):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), peak_bytes(process.pid))
            time.sleep(0.05)
        if run.returncode:
            sys.exit(run.returncode)
        result = json.loads(Path(folder, "result.json").read_text())
    largest = sorted(peaks, key=peaks.get)[-n_workers:]
    return [peaks[pid] for pid in sorted(largest)], result


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to run_recbole.")
    parser.add_argument("--shape", default="1e6,5e4,2e7", metavar="USERS,ITEMS,RATINGS")
    parser.add_argument("--workers", default=[1, 4], type=int, nargs="+")
    parser.add_argument("--data_path", type=os.path.abspath, help="keeps the generated data set")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        data_path = arguments.data_path or scratch
        if not Path(data_path, "made").exists():
            shape = [int(float(n)) for n in arguments.shape.split(",")]
            in_new_process(write_dataset, data_path, shape)
        for n_workers in arguments.workers:
            peaks, result = measure(data_path, n_workers, flags)
            gigabytes = ", ".join(f"{peak / 1e9:.2f}" for peak in peaks)
            seconds = ", ".join(f"{name} {s:.0f} s" for name, s in result["seconds"].items())
            print(
                f"{n_workers}: peaks {gigabytes} GB; {seconds}; {result['test_result']}", flush=True
            )


if __name__ == "__main__":
    main()
