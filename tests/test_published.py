import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest
import yaml
from recbole.data.dataset import Dataset

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.main import main
from recbole_pane.data import published
from recbole_pane.data.published import fetch_dataset

PARTS = ["train", "valid", "test"]


@pytest.fixture
def served(monkeypatch):
    """A loopback server's files, by folder and name. One that ends in … is cut short.

    It refuses every archive, as RecBole's host does.
    """
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            text = files.get("/".join(self.path.split("/")[-2:]))
            if text is None:
                return self.send_error(403 if self.path.endswith(".zip") else 404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.removesuffix("…").encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(published, "_HOST", f"http://127.0.0.1:{server.server_port}")
        yield files
        server.shutdown()


@pytest.fixture
def table(ratings):
    numbers = {name: ratings[name].str[1:].astype(int) for name in ("user_id", "item_id")}
    return pd.DataFrame(numbers | {"rating": ratings["rating"].astype(int)})


@pytest.fixture
def epinions(served, table, monkeypatch):
    for number, part in enumerate(PARTS):
        name = f"epinions/{part}.txt"
        served[name] = table[number::3].to_csv(sep=" ", header=False, index=False)
        checksum = hashlib.sha256(served[name].encode()).hexdigest()
        monkeypatch.setitem(published._SHA256, name, checksum)


def rows(folder, part):
    path = Path(folder, f"{Path(folder).name}.{part}.inter")
    return pd.read_csv(path, sep="\t").to_numpy().tolist()


def test_a_split_arrives_with_its_protocol_and_runs(epinions, table):
    assert main(["dataset", "epinions", "--data_path", "data"]) == 0
    for number, part in enumerate(PARTS):
        assert rows("data/epinions", part) == table[number::3].to_numpy().tolist()
    protocol = "data/epinions/protocol.yaml"
    assert yaml.safe_load(Path(protocol).read_text())["mask_valid"] is False
    result = recbole_pane.run("Pop", "epinions", protocol, data_path="data", use_gpu=False)
    assert result["test_result"]["recall@20"] > 0


def test_a_fold_tests_on_its_file_and_validates_on_a_twentieth_of_the_rest(served, table):
    named = table.set_axis(["userId", "movieId", "rating"], axis=1)
    for fold in range(1, 6):
        served[f"yelp/test_yelp{fold}.dat"] = named[fold - 1 :: 5].to_csv()
    folder = fetch_dataset("yelp-fold2", "data")
    train, valid, test = (rows(folder, part) for part in PARTS)
    assert test == table[1::5].to_numpy().tolist()
    assert sorted(train + valid + test) == sorted(table.to_numpy().tolist())
    assert train == sorted(train, key=lambda row: row[0])
    assert len(valid) / len(train + valid) == pytest.approx(0.05, abs=0.02)
    assert rows(fetch_dataset("yelp-fold2", "elsewhere"), "valid") == valid


@pytest.mark.parametrize(
    ("name", "file", "text", "message"),
    [
        ("epinions", "epinions/test.txt", "1 2 3\n", "checksum"),
        ("epinions", "epinions/test.txt", None, "404"),
        ("yelp-fold1", "yelp/test_yelp1.dat", ",userId,movieId,rating\n0,1,2,3\n…", "cut short"),
        ("yelp-fold1", "yelp/test_yelp1.dat", "<html>", "does not hold"),
        ("yelp-fold1", "yelp/test_yelp1.dat", ",userId,movieId,rating\n0,1,2\n", "does not hold"),
        ("yelp-fold1", "yelp/test_yelp1.dat", "0" * 20_001, "larger than"),
        ("epinion", "", "", "Did you mean 'epinions'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_download_leaves_nothing(epinions, served, monkeypatch, name, file, text, message):
    monkeypatch.setattr(published, "_MOST_BYTES", 20_000)
    served[file] = text
    with pytest.raises(PaneError, match=message):
        fetch_dataset(name, "data")
    assert not list(Path("data").glob("*"))


def test_a_folder_that_is_there_is_never_changed(epinions):
    folder = fetch_dataset("epinions", "data")
    assert fetch_dataset("epinions", "data") == folder
    (folder / "epinions.test.inter").write_text("mine")
    with pytest.raises(PaneError, match="already there"):
        fetch_dataset("epinions", "data")
    assert (folder / "epinions.test.inter").read_text() == "mine"


def test_an_empty_folder_is_filled_where_nothing_can_be_renamed_onto_one(epinions, monkeypatch):
    rename = Path.rename

    def as_on_windows(path, target):
        if Path(target).exists():
            raise FileExistsError(target)
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    Path("data/epinions").mkdir(parents=True)
    assert rows(fetch_dataset("epinions", "data"), "test")


@pytest.fixture
def refusing_host(served, monkeypatch):
    monkeypatch.setattr(Dataset, "_get_download_url", lambda *_, **__: f"{published._HOST}/a.zip")


def test_ml_1m_comes_from_the_folds_if_recboles_host_refuses(
    refusing_host, served, table, monkeypatch, caplog
):
    for fold in range(5):
        name = f"ml-1m/test_1m{fold + 1}.dat"
        served[name] = table[fold::5].to_csv(header=False, index=False)
        checksum = hashlib.sha256(served[name].encode()).hexdigest()
        monkeypatch.setitem(published._SHA256, name, checksum)
    assert recbole_pane.run("Pop", "ml-1m", use_gpu=False)["test_result"]["hit@10"] > 0
    assert "no times" in caplog.text
    written = pd.read_csv("dataset/ml-1m/ml-1m.inter", sep="\t")
    assert sorted(written.to_numpy().tolist()) == sorted(table.to_numpy().tolist())


def test_another_refused_data_set_gets_advice_that_can_help(refusing_host):
    with pytest.raises(PaneError, match=r"403.*RecSysDatasets.*recbole-pane import") as caught:
        recbole_pane.run("Pop", "pinterest", use_gpu=False)
    assert "again" not in str(caught.value)
    assert not list(Path("dataset").iterdir())
