from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from scipy import sparse

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.data.importing import standing_rows
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.signs import DISLIKE, LIKE, SEEN, Thresholds

LOG = """user,item,event,time
di,pen,view,1
di,pen,purchase,2
di,pen,Purchase,3
di,pen,view,9
di,ink,thumbs_down,4
di,ink,view,5
ed,ink,view,6
ed,pad,thumbs_down,8
ed,pad,thumbs_up,7
"""


def read(content, remembered=None, **layout):
    Path("log.csv").write_text(content)
    return read_ratings("log.csv", Layout(**layout), remembered=remembered)


def by_pair(ratings):
    """Each pair's sign and weight."""
    frame = standing_rows(ratings)
    signs = ratings.thresholds.signs(frame["rating"].to_numpy())
    pairs = zip(frame["user_id"], frame["item_id"], strict=True)
    weights = frame.get("weight", np.ones(len(frame)))
    return dict(zip(pairs, zip(signs, weights, strict=True), strict=True))


def test_the_latest_like_or_dislike_stands():
    ratings = read(LOG)
    assert by_pair(ratings) == {
        ("di", "pen"): (LIKE, 2),
        ("di", "ink"): (DISLIKE, 1),
        ("ed", "ink"): (SEEN, 1),
        ("ed", "pad"): (DISLIKE, 1),
    }
    assert (standing_rows(ratings)["timestamp"] // 10**9).tolist() == [3, 4, 6, 8]
    account = "\n".join(ratings.account())
    assert "view = seen (4)" in account
    assert "1 likes, 2 dislikes, 0 neutrals, 1 seen" in account


@pytest.mark.parametrize("has_times", [True, False])
def test_merging_agrees_with_a_plain_loop(has_times):
    random = np.random.default_rng(0)
    rules = {"buy": (LIKE, 3), "up": (LIKE, 1), "hide": (DISLIKE, 1), "view": (SEEN, 0.5)}
    log = pd.DataFrame(random.integers(1, 9, (400, 4)), columns=["user", "item", "plays", "time"])
    log["event"] = random.choice(list(rules), len(log), p=[0.1, 0.1, 0.1, 0.7])
    in_order = log.sort_values("time", kind="stable") if has_times else log
    expected = {}
    for (user, item), events in in_order.groupby(["user", "item"]):
        signs = [rules[kind][0] for kind in events["event"]]
        sign = [SEEN, *(each for each in signs if each != SEEN)][-1]
        amounts = events["plays"] * [rules[kind][1] for kind in events["event"]]
        expected[str(user), str(item)] = (sign, amounts[np.equal(signs, sign)].sum())
    layout = Layout(
        events={"buy": ("like", 3), "view": "seen:0.5"}, time=None if has_times else "none"
    )
    assert by_pair(read_ratings(log, layout)) == expected


def test_an_unknown_kind_stops_until_it_is_mapped_and_is_then_remembered():
    log = LOG + "ed,pen,share,9\n"
    with pytest.raises(PaneError, match=r"'share' \(1\), 'view' \(4\).*events="):
        read(log)
    ratings = read(log, events="share=ignore,hide=dislike")
    assert by_pair(ratings) == by_pair(read(LOG))
    assert by_pair(read(log, remembered=ratings.memory)) == by_pair(ratings)
    assert by_pair(read(log, remembered=ratings.memory, events="share=like"))["ed", "pen"] == (1, 1)


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (LOG, {"events": "veiw=ignore"}, "Did you mean 'view'"),
        (LOG, {"like_threshold": 3}, "no effect"),
        ("user,item\na,b\n", {"events": "buy=like"}, "no event column"),
        ("user,item,event\na,b,click\n", {}, "events=click=like"),
        ("user,item,grade\na,b,2\n", {}, "'grade'.*rating=none"),
        ("user,item,verdict\na,b,gut\na,c,schlecht\nb,c,gut\n", {}, "'verdict'"),
        ("user,item,what\na,b,purchase\n", {}, "'what'.*event="),
        ("user,item,stars,n\na,b,4,2\na,c,5,-1\n", {"count": "n"}, "line 3.*negative"),
        ("user;item;plays\na;b;1.234\na;c;7\n", {}, "decimal="),
        ("user,item,plays,grade\na,b,9,2\n", {"count": "plays"}, "'grade'"),
        ("kunde,artikel\n1,2\n1,3\n", {}, "user="),
    ],
)
def test_what_is_unclear_is_asked_about(content, layout, message):
    with pytest.raises(PaneError, match=message):
        read(content, **layout)


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("user,item\na,x\nb,x\na,x\n", {}),
        ("a,x\nb,x\na,x\n", {}),
        ("a,x,1600000000\nb,x,1600000001\na,x,1600000002\n", {}),
        ("a,x,2024-01-02\nb,x,2024-01-02\na,x,2024-01-03\n", {}),
        ("order_id,user,item\n1,a,x\n2,b,x\n3,a,x\n", {}),
        ("user,item,quantity\na,x,2\nb,x,1\nb,y,0\n", {}),
        ("user,item,rating\na,x,2\nb,x,1\n", {"count": "rating"}),
        ("a,x,2\nb,x,1\n", {"count": 3}),
        ("user,item,price\na,x,2\nb,x,9\na,x,5\n", {"rating": "none"}),
    ],
)
def test_a_file_with_no_ratings_is_a_log_of_likes(content, layout):
    ratings = read(content, **layout)
    assert by_pair(ratings) == {("a", "x"): (LIKE, 2), ("b", "x"): (LIKE, 1)}
    assert "log of likes" in " ".join(ratings.account())


def test_a_count_never_costs_an_event():
    log = "a,x,hide,0\na,y,buy,\na,z,buy,4\n"
    expected = {("a", "x"): (DISLIKE, 1), ("a", "y"): (LIKE, 1), ("a", "z"): (LIKE, 4)}
    assert by_pair(read(log, count=4)) == expected


def test_ones_settle_as_likes():
    assert Thresholds.for_scale(np.ones(3), None, None) == Thresholds(1)


def test_an_imported_log_keeps_its_signs_and_weights():
    Path("log.csv").write_text(LOG)
    recbole_pane.import_ratings("log.csv", "log")
    kept = yaml.safe_load(Path("dataset/log/signs.yaml").read_text())
    assert kept == {"like_threshold": 1, "dislike_threshold": -1, "seen_rating": 0}
    assert Path("dataset/log/log.inter").read_text().splitlines()[:2] == [
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\tweight:float",
        "di\tpen\t1\t3\t2",
    ]


def as_folder(frame):
    frame.assign(shard_id=frame["user"] % 2).to_parquet("parts", partition_cols=["shard_id"])
    Path("parts/_SUCCESS").touch()
    return "parts"


def as_partitions(frame):
    frame.to_parquet("parts", partition_cols=["user"])
    return "parts"


def as_list(frame):
    frame[:9].to_csv("a.csv", index=False)
    frame.iloc[9:, ::-1].to_csv("b.csv.gz", index=False)
    return ["a.csv", Path("b.csv.gz")]


def as_workbook(frame):
    frame.to_excel("log.xlsx", index=False, startrow=2, startcol=1)
    return "log.xlsx"


def as_polars(frame):
    polars = pytest.importorskip("polars")
    return polars.from_pandas(frame.astype({"item": str}).astype({"item": "category"}))


def as_matrix(frame):
    return sparse.csr_matrix((frame["value"], (frame["user"], frame["item"])))


@pytest.mark.parametrize("role", ["rating", "count"])
@pytest.mark.parametrize(
    "convert",
    [
        as_folder,
        as_partitions,
        as_list,
        as_workbook,
        as_polars,
        as_matrix,
        pa.Table.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_reader(7),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.set_index(["user", "item"]).astype(float),
    ],
)
def test_every_kind_of_table_gives_the_same(convert, role):
    random = np.random.default_rng(1)
    users, items = np.divmod(random.permutation(144)[:40], 12)
    frame = pd.DataFrame({"user": users, "item": items, "value": random.integers(1, 6, 40)})
    frame.to_csv("plain.csv", index=False)
    layout = Layout(**{role: "value"})
    expected = standing_rows(read_ratings("plain.csv", layout)).to_numpy().tolist()
    assert len(expected) == 40
    assert standing_rows(read_ratings(convert(frame), layout)).to_numpy().tolist() == expected


def test_parts_name_their_faults():
    Path("a.csv").write_text("user,item,rating\na,x,5\n")
    Path("b.csv").write_text("user,item,rating\nb,x,5\nb,y,?\n")
    Path("c.csv").write_text("user,item\nc,x\n")
    with pytest.raises(PaneError, match=r"b\.csv, line 3"):
        read_ratings(["a.csv", "b.csv"], Layout())
    with pytest.raises(PaneError, match="parts differ"):
        read_ratings(["a.csv", "c.csv"], Layout())


def test_a_workbook_of_several_sheets_needs_one_named():
    with pd.ExcelWriter("book.xlsx") as book:
        for name in ("old", "new"):
            pd.DataFrame({"user": ["007"], "item": [name]}).to_excel(book, sheet_name=name)
    with pytest.raises(PaneError, match=r"'old', 'new'.*sheet="):
        read_ratings("book.xlsx", Layout())
    for sheet in ("new", 2):
        assert list(by_pair(read_ratings("book.xlsx", Layout(sheet=sheet)))) == [("007", "new")]
