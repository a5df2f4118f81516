"""One-user requests against `recbole-pane serve`, which this starts on loopback on one core.

    python benchmarks/http_load.py MODEL [--rate 1000] [--seconds 10]
    python benchmarks/http_load.py MODEL --rate 200 --events 20

Requests are sent on a fixed schedule, and each is timed from when it was due, so a server that
falls behind cannot hide it by slowing the client down. With --events, each is a `next` request
with a history of that many events, for a new user and a known one in turn.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

import recbole_pane
from recbole_pane.serving.served_model import ServedModel

HOST = "127.0.0.1"
CONNECTIONS = 32
MOST_REQUESTS = 200_000
MOST_SECONDS = 120
MOST_EVENTS = 1000


def message(request: dict[str, object]) -> bytes:
    body = json.dumps(request).encode()
    head = f"POST /recommend HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def send(port: int, schedule: list[tuple[float, bytes]]) -> list[float]:
    """Each request's latency in seconds, over one connection."""
    reader, writer = await asyncio.open_connection(HOST, port)
    latencies = []
    for due, request in schedule:
        await asyncio.sleep(due - time.perf_counter())
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"A request failed: {body.decode()}")
        latencies.append(time.perf_counter() - due)
    writer.close()
    return latencies


async def load(port: int, requests: list[bytes], rate: float) -> np.ndarray:
    start = time.perf_counter() + 0.1
    schedule = [(start + number / rate, request) for number, request in enumerate(requests)]
    senders = [send(port, schedule[first::CONNECTIONS]) for first in range(CONNECTIONS)]
    async with asyncio.timeout(2 * MOST_SECONDS):
        return np.concatenate(await asyncio.gather(*senders))


@contextmanager
def serving(path: str) -> Iterator[tuple[psutil.Process, int]]:
    """The server's process and its port."""
    command = [sys.executable, "-m", "recbole_pane.cli.main", "serve", path]
    command += [f"--host={HOST}", "--port=0", "--device=cpu"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            if not line.startswith("Serving on"):
                raise RuntimeError(f"The server did not start: {line}")
            yield psutil.Process(server.pid), int(line.rpartition(":")[2])
        finally:
            server.terminate()


def first_answer_seconds(path: str, user: str) -> float:
    start = time.perf_counter()
    with serving(path) as (_, port):
        asyncio.run(send(port, [(start, message({"users": [user]}))]))
        return time.perf_counter() - start


def measure(process: psutil.Process, port: int, requests: list[bytes], rate: float) -> None:
    if hasattr(process, "cpu_affinity"):
        *others, last = process.cpu_affinity()
        process.cpu_affinity([last])
        psutil.Process().cpu_affinity(others or [last])
    asyncio.run(load(port, requests[:200], rate / 4))
    work = sum(process.cpu_times()[:2])
    start = time.perf_counter()
    latencies = asyncio.run(load(port, requests, rate))
    seconds = time.perf_counter() - start - 0.1
    work = sum(process.cpu_times()[:2]) - work
    median, p99 = np.quantile(latencies, [0.5, 0.99]) * 1000
    print(
        f"{len(requests) / seconds:,.0f} requests a second; median {median:.1f} ms, 99th "
        f"percentile {p99:.1f} ms; {work / len(requests) * 1000:.2f} ms of the server's CPU each"
    )


def histories(model: ServedModel, users: list[str], n_events: int) -> list[list[dict]]:
    """For each of `users`, a stretch of the model's own events, as if they had happened since."""
    events = model.data.events
    starts = np.random.default_rng(0).integers(len(events) - n_events, size=len(users))
    now = model.data.latest_time // 10**9 + 1
    results = []
    for user, start in zip(users, starts.tolist(), strict=True):
        own = events[start : start + n_events]
        items = model.item_ids.texts(own.items.numpy())
        rows = [{"user": user, "item": item, "time": now + n} for n, item in enumerate(items)]
        if events.counts is None:
            for row, rating in zip(rows, own.ratings.tolist(), strict=True):
                row["rating"] = rating
        results.append(rows)
    return results


def run(path: str, rate: float, count: int, n_events: int) -> None:
    model = recbole_pane.Recommender.load(path, "cpu").model
    numbers = np.random.default_rng(0).choice(np.flatnonzero(model.has_taste), count)
    users = model.user_ids.texts(numbers).tolist()
    requests = [{"users": [user]} for user in users]
    if n_events:
        users[::2] = [f"new {user}" for user in users[::2]]
        requests = [
            {"history": rows, "scenario": "next"} for rows in histories(model, users, n_events)
        ]
    with serving(path) as (process, port):
        measure(process, port, list(map(message, requests)), rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rate", type=float, default=1000, help="requests a second")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--events", type=int, default=0, help="in each request's history")
    arguments = parser.parse_args()
    count = int(arguments.rate * arguments.seconds)
    if not (0 < count <= MOST_REQUESTS and 0 < arguments.seconds <= MOST_SECONDS):
        parser.error(f"Send from 1 to {MOST_REQUESTS:,} requests, in at most {MOST_SECONDS} s.")
    if not 0 <= arguments.events <= MOST_EVENTS:
        parser.error(f"A history has at most {MOST_EVENTS:,} events.")
    run(arguments.model, arguments.rate, count, arguments.events)


if __name__ == "__main__":
    main()
