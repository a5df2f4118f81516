import asyncio
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import python, start

import recbole_pane
from recbole_pane import Recommender
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.serving.http import app
from recbole_pane.serving.http.app import create_app
from recbole_pane.serving.http.batching import Batcher
from recbole_pane.serving.http.live_model import LiveModel

HISTORY = [
    {"user": "new", "item": "i1", "rating": 5},
    {"user": "new", "item": "i2", "rating": 1},
]


@pytest.fixture(scope="module")
def client(model_file):
    with TestClient(create_app(LiveModel(model_file, "cpu"))) as client:
        yield client


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("recommend", {"users": ["u1", "x"], "unknown": "popular", "k": 3, "deny": ["i1"]}),
        ("recommend", {"history": HISTORY, "like_threshold": 4, "gamma": 2}),
        ("recommend", {"candidates": {"u1": ["i1", "i2"]}, "include_rated": True}),
        ("similar", {"to": "i1", "k": 2}),
        ("predict", {"pairs": [["new", "i3"], ["u1", "i3"], ["u1", "x"]], "history": HISTORY}),
    ],
)
def test_answers_equal_pythons(client, model_file, route, body):
    expected = getattr(Recommender.load(model_file, "cpu"), route)(**body)
    rows = client.post(f"/{route}", json=body).json()["rows"]
    pd.testing.assert_frame_equal(pd.DataFrame(rows), expected, check_dtype=False)


def test_integer_ids_stay_integers(ratings):
    frame = ratings.assign(
        **{name: ratings[name].str[1:].astype(int) for name in ratings.columns[:2]}
    )
    recbole_pane.fit(frame, "m.npz", model="EASE")
    client = TestClient(create_app(LiveModel("m.npz", "cpu")))
    for route, body, name in (
        ("recommend", {"users": 5}, "user_id"),
        ("similar", {"to": 5}, "item_id"),
        ("predict", {"pairs": [[4, 5]]}, "item_id"),
    ):
        assert client.post(f"/{route}", json=body).json()["rows"][0][name] == 5


def test_requests_that_arrive_together_get_their_own_lists(model_file):
    served = Recommender.load(model_file, "cpu")
    asked = [(f"u{number % 7}", 2 + number % 2) for number in range(20)]

    async def ask():
        batcher = Batcher()
        return await asyncio.gather(*(batcher.rows(served.model, *each) for each in asked))

    for each, rows in zip(asked, asyncio.run(ask()), strict=True):
        pd.testing.assert_frame_equal(
            pd.DataFrame(rows), served.recommend(*each), check_dtype=False, atol=1e-6
        )


def test_warnings_and_missing_titles_reach_the_caller(client):
    body = {"users": "u1", "deny": ["i1", "x"], "titles": {"i1": "Up"}}
    reply = client.post("/recommend", json=body).json()
    assert reply["warnings"] == ["The deny list has unknown items: 'x'."]
    assert reply["rows"][0]["title"] is None
    assert "/similar" in client.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 400, "users"),
        ({"users": "nobody"}, 400, "unknown=popular"),
        ({"user": "u1"}, 400, "users"),
        ({"users": "u1", "kk": 1}, 422, "kk"),
        ({"users": "\ud800"}, 422, "users"),
        ({"history": "r.csv"}, 422, "history"),
        ({"history": ["r.csv"]}, 422, "history"),
        ({"candidates": "r.csv"}, 422, "candidates"),
        ({"users": "u1", "titles": "r.csv"}, 422, "titles"),
        ({"users": "u1", "deny": "r.csv"}, 400, "matches no item"),
        ({"users": "u1", "deny": ["i1"] * 200_000}, 413, "1,048,576 bytes"),
        (
            {"allow": {str(n): ["i1"] for n in range(1001)}, "unknown": "popular"},
            413,
            "1,000 lists",
        ),
    ],
)
def test_a_bad_request_gets_its_cause(client, ratings, body, status, cause):
    ratings.to_csv("r.csv", index=False)
    headers = {"content-type": "application/json"}
    reply = client.post("/recommend", content=json.dumps(body), headers=headers)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_a_model_is_replaced_under_load_with_no_failure(model_file, ratings):
    Path("m.npz").write_bytes(model_file.read_bytes())
    other = recbole_pane.fit(ratings, model="EASE")
    done = Event()

    def ask(client):
        answers = []
        while not done.is_set():
            reply = client.post("/recommend", json={"users": ["u1"], "k": 1})
            answers.append(reply.raise_for_status().json()["rows"][0]["score"])
        return answers

    def wait_until(client, condition):
        for _ in range(600):
            if condition(client.get("/health").json()):
                return
            time.sleep(0.05)
        raise AssertionError("The server never noticed the file.")

    words = ["serve", "m.npz", "--port=0", "--device=cpu"]
    with start("main", *words, stderr=subprocess.PIPE) as server, ThreadPoolExecutor(3) as pool:
        try:
            url = next(line for line in server.stderr if "Serving on" in line).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            client = httpx.Client(base_url=url, trust_env=False, timeout=30)
            askers = [pool.submit(ask, client) for _ in range(3)]
            Path("m.npz").write_bytes(model_file.read_bytes()[:5000])
            wait_until(client, lambda health: health["warnings"] and health["model"] == "PANEGNN")
            other.save("m.npz")
            wait_until(client, lambda health: health["model"] == "EASE" and not health["warnings"])
            last = client.post("/recommend", json={"users": ["u1"]}).json()["rows"][0]["score"]
            done.set()
            answers = {round(score, 4) for asker in askers for score in asker.result()}
        finally:
            done.set()
            server.terminate()
    old, new = (
        round(float(served.recommend("u1")["score"][0]), 4)
        for served in (Recommender.load(model_file, "cpu"), other)
    )
    assert answers | {round(last, 4)} == {old, new}


@pytest.mark.parametrize("route", ["recommend", "predict"])
def test_a_history_of_too_many_users_is_refused_before_the_work(client, monkeypatch, route):
    monkeypatch.setattr(PaneScorer, "for_histories", lambda *_: pytest.fail("It began."))
    body = {"history": [HISTORY[0] | {"user": n} for n in range(1001)]}
    body |= {"pairs": [[1, "i1"]]} if route == "predict" else {}
    reply = client.post(f"/{route}", json=body)
    assert reply.status_code == 413
    assert "1,000 users" in reply.json()["detail"]


@pytest.mark.parametrize("text", ["a\udc80", "a" * 300_000], ids=["surrogate", "long"])
def test_text_that_cannot_be_answered_is_refused_wherever_it_is(client, text):
    headers = {"content-type": "application/json"}
    for body in (
        {"titles": {"i1": text}},
        {"titles": {text: "Up"}},
        {"deny": {text: ["i1"]}},
        {"allow": [text]},
        {"candidates": [[text, "i1"]]},
        {"history": [HISTORY[0] | {"user": text}]},
        {"history": [HISTORY[0] | {text: 1}]},
        {"history": HISTORY, "user": text},
        {text: 1},
    ):
        content = json.dumps({"users": "u1", **body})
        reply = client.post("/recommend", content=content, headers=headers)
        assert reply.status_code == 422
        assert len(reply.content) < 2000


def test_a_body_that_stalls_is_given_up(model_file, monkeypatch):
    monkeypatch.setattr(app, "_SECONDS_OF_SILENCE", 0.05)

    async def half_a_body():
        yield b'{"users": '
        await asyncio.Event().wait()

    async def ask():
        transport = httpx.ASGITransport(create_app(LiveModel(model_file, "cpu")))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            return await client.post("/recommend", content=half_a_body())

    assert asyncio.run(ask()).status_code == 408
    with TestClient(create_app(LiveModel(model_file, "cpu"))) as idle:
        time.sleep(0.1)
        assert idle.get("/health").status_code == 200


def test_a_stalled_client_does_not_keep_the_server_from_stopping(model_file):
    code = f"""
import sys
from recbole_pane.cli.main import main
from recbole_pane.serving.http import server
server._SECONDS_TO_FINISH = 0.1
sys.exit(main(["serve", {str(model_file)!r}, "--port=0", "--device=cpu"]))
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            port = next(line for line in server.stderr if "Serving on" in line).split(":")[-1]
            with socket.create_connection(("127.0.0.1", int(port))) as stalled:
                head = "Host: test\r\nExpect: 100-continue\r\nContent-Length: 99"
                stalled.sendall(f"POST /recommend HTTP/1.1\r\n{head}\r\n\r\n".encode())
                assert b"100 Continue" in stalled.recv(99)
                server.terminate()
                assert server.wait(20) == 128 + signal.SIGTERM
                assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


def test_every_kernel_is_ready_before_the_first_request(model_file):
    code = f"""
import itertools, sys
from numba.core.dispatcher import Dispatcher
from recbole_pane import Recommender
from recbole_pane.ranking.kernels import kernels_forced
from recbole_pane.serving.http.live_model import LiveModel

def count_compiled():
    modules = [module for name, module in sys.modules.items() if ".ranking.kernels." in name]
    things = [thing for module in modules for thing in vars(module).values()]
    return sum(len(thing.signatures) for thing in things if isinstance(thing, Dispatcher))

served = Recommender.__new__(Recommender)
served.model = LiveModel({str(model_file)!r}, "cpu").current
before = count_compiled()
users = ["u1", "u2", "new", "nobody"]
pairs = list(itertools.product(users, ["i3", "i4"]))
scenarios = ["discover", "next", "again"]
histories = [None, {HISTORY}, {HISTORY[:1]}]
rules = [{{}}, {{"gamma": 0, "delta": 1}}, {{"novelty": 0.5}}]
with kernels_forced():
    for scenario, history, rule in itertools.product(scenarios, histories, rules):
        options = dict(rule, scenario=scenario, history=history, unknown="popular")
        served.predict(pairs, **options)
        served.recommend(users, candidates=pairs, **options)
        served.recommend(users, 90, include_rated=True, deny={{"u1": ["i1"]}}, **options)
        served.recommend(users, 1, allow=["i1"], **options)
    served.similar(["i1", "i2"])
print(before > 0, count_compiled() - before)
"""
    assert python(code) == "True 0\n"
