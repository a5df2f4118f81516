import bz2
import gzip
import lzma
from pathlib import Path

import pandas as pd
import pytest
from helpers import split

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.main import main
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.ratings import read_ratings

CLEAN = "user,item,rating\n007,NA,4.5\n7,1e5,1\nЁж,é,5\n"
ROWS = [["007", "NA", 4.5], ["7", "1e5", 1], ["Ёж", "é", 5]]
BODY = CLEAN.partition("\n")[2]


def read(content, name="ratings.csv", **layout):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ratings(name, Layout(**layout))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        BODY,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        *[
            text.replace(",", mark)
            for text in (CLEAN, BODY)
            for mark in ("\t", "::", " ", "   ", "|", " , ")
        ],
        CLEAN.replace(",", ";").replace(".", ","),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
        "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
        "My ratings, exported today\n\n" + CLEAN,
        "My ratings,,\n" + BODY,
        "USER ID,Movie-ID,Stars\n" + BODY,
        "note,rating,itemId,userId\n" + '"a\nb",4.5,NA,007\n,1,1e5,7\nx,5,é,Ёж\n',
        '{"reviewerID": "007", "asin": "NA", "overall": 4.5}\n\n'
        '{"reviewerID": 7, "asin": 1e5, "overall": 1}\n'
        '{"asin": "é", "reviewerID": "Ёж", "overall": "5"}',
    ],
)
def test_files_as_people_save_them(content):
    assert read(content).frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, module):
    assert (
        read(module.compress(CLEAN.encode()), f"r.csv.{suffix}").frame.to_numpy().tolist() == ROWS
    )


def test_parquet_and_frames():
    frame = pd.DataFrame(ROWS, columns=["User", "Item", "Rating"])
    frame.to_parquet("r.parquet")
    for table in ("r.parquet", frame, pd.DataFrame(ROWS)):
        assert read_ratings(table, Layout()).frame.to_numpy().tolist() == ROWS
    numeric = pd.DataFrame({"user": [1.0, 20000000000.0], "item": [3, 4], "liked": [True, False]})
    assert read_ratings(numeric, Layout()).frame.to_numpy().tolist() == [
        ["1", "3", 1],
        ["20000000000", "4", -1],
    ]


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("who,what,how\n" + BODY, {"user": "WHO", "item": "what", "rating": "how"}),
        ("who,what,how\n" + BODY, {"user": 1, "item": 2, "rating": 3}),
        ("NA,007,4.5\n1e5,7,1\né,Ёж,5\n", {"user": "2", "item": "1"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (BODY.replace("\n", ",great\n"), {"time": "none"}),
    ],
)
def test_flags_mend_what_cannot_be_guessed(content, layout):
    assert read(content, **layout).frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "dates",
    [
        ("1600000000", "999999999"),
        ("2021-01-02", "2020-12-31 23:00:00"),
        ("2021-01-02T00:00:00Z", "2021-01-02T01:00:00+05:00"),
        ("02/01/2021", "31/12/2020"),
        ("1/2/21 10:00", "12/31/20 9:00"),
        ("02.01.2021", "31.12.2020"),
        ("2 Jan 2021", "31 May 2020"),
        ("May 2, 2021", "December 31, 2020"),
    ],
)
def test_a_repeat_keeps_its_latest_rating(dates):
    ratings = read("user;item;rating;date\na;b;5;{}\na;b;1;{}\n".format(*dates))
    assert ratings.frame["rating"].tolist() == [5]
    assert "Repeats merged: 1." in " ".join(ratings.account())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user,item,rating\n", "no ratings"),
        (CLEAN + "\n\n,,\na,b,x\n", "line 8: the rating 'x' is not a number"),
        (CLEAN + "a,b,inf\n", "line 5"),
        (CLEAN + "a,,3\n", "line 5: the item is missing"),
        (CLEAN + "a,b\n", "line 5: expected 3 cells"),
        ("a,b,x\n1,2,3\n", "--user"),
        ("1,2,oops\n1,3,3\n", "line 1"),
        ('user,item,rating,note\na,b,1,"open\nc,d,2,x\n', "line 2: a quote is not closed"),
        ('user\titem\trating\tnote\na\tb\t1\t"good\nc\td\t2\t12"\n', "line 2: a quote"),
        ("user,item\na,b\n", "no rating column"),
        ("user,item,rating,rating\na,b,1,2\n", "2 columns named"),
        ("user;item;rating\na;b;1,234\n", "--decimal"),
        ("user,item,rating\na,b,like\nc,d,3\n", "line 3"),
        ("user,item,rating,date\na,b,1,01/02/2024\n", "day or the month first.*--date_format"),
        ("user,item,rating,date\na,b,1,2024-01-02\nc,d,1,soon\n", "line 3.*--time=none"),
        ("user,item,rating\né,b,1\n".encode("cp1252"), "--encoding=cp1252"),
        (CLEAN.encode("utf-16"), "utf-16"),
        ('{"user": 1, "item": 2, "rating": 3}\n{"user": 1', "line 2"),
        (CLEAN + "x" * 1001 + ",b,3\n", "line 5.*1000 characters"),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(PaneError, match=message):
        read(content)


def test_a_stated_decimal_mark_drops_only_thousands_marks():
    assert read("a;b;1.234,5", decimal=",").frame["rating"].tolist() == [1234.5]
    with pytest.raises(PaneError, match="not a number"):
        read("a;b;1.5", decimal=",")


def test_words_are_signs():
    ratings = read("a,x,Like\nb,x,thumbs down\nc,x,neutral\n")
    assert ratings.thresholds.signs(ratings.frame["rating"].to_numpy()).tolist() == [1, -1, 0]


def test_presets():
    books = read("User-ID;ISBN;Book-Rating\n1;a;0\n2;b;8\n3;b;4\n")
    assert "Signs: 1 likes, 1 dislikes, 0 neutrals." in books.account()
    assert "Left out: 1 rows whose 0 means not rated." in books.account()
    assert read("user_id,video_id,watch_ratio\n1,2,0.7\n1,3,1.9\n").thresholds.like == 2
    for line in ("B000000001,A1234567890XYZ,5,1", "A1234567890XYZ,B000000001,5,1"):
        assert read(line, preset="amazon").frame["item_id"].tolist() == ["B000000001"]


def test_an_import_trains_with_its_ids_and_thresholds(ratings, capsys):
    odd = {"u0": 'a"b', "u1": '"q"', "u2": "t\tab", "u3": "NA", "u4": "=1+1"}
    ratings.replace({"user_id": odd}).assign(rating=ratings["rating"] * 2).to_csv(
        "r.csv", index=False
    )
    assert (
        main(["import", "r.csv", "--name", "mine", "--data_path", "data", "--like_threshold=7"])
        == 0
    )
    assert "Ratings: 1,920, by 80 users, of 90 items." in capsys.readouterr().out
    train = split({"data_path": "data"}, dataset="mine")[0]
    assert train.thresholds.like == 7
    assert train.id2token("user_id", [1, 2, 3, 4, 5]).tolist() == list(odd.values())


def test_a_failed_import_loses_nothing():
    Path("r.csv").write_text(CLEAN, encoding="utf-8")
    recbole_pane.import_ratings("r.csv", "mine")
    target = Path("dataset/mine/mine.inter")
    before = target.read_bytes()
    Path("r.csv").write_text("a,b,x\nc,d")
    for source, name in (("r.csv", "mine"), (target, "mine"), (target, "../up")):
        with pytest.raises(PaneError):
            recbole_pane.import_ratings(source, name)
    assert target.read_bytes() == before
