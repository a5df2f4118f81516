import bz2
import gzip
import io
import json
import lzma
import os
import threading
import uuid
import zipfile
from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.reading_options import add_reading_options, reading_options
from recbole_pane.data.importing import standing_rows
from recbole_pane.data.reading import opening
from recbole_pane.data.reading.atomic import AtomicFields, read_interactions
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.times import NO_TIME, as_nanoseconds

CLEAN = "user,item,rating\n007,NA,4.5\n7,1e5,1\nЁж,é,5\n"
ROWS = [["7", "1e5", 1], ["Ёж", "é", 5], ["007", "NA", 4.5]]
BODY = CLEAN.partition("\n")[2]


def read(content, name="ratings.csv", remembered=None, one_user=None, **layout):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ratings(name, Layout(**layout), remembered=remembered, one_user=one_user)


def rows(ratings):
    return standing_rows(ratings).to_numpy().tolist()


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
        "0,1,2\n" + BODY,
        ",0,1,2\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
        "sep=;\n" + CLEAN.replace(",", ";"),
        BODY.replace(",", " ").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        BODY.replace("\n", ",\n"),
        "user,item,rating\n" + BODY.replace("\n", ",\n"),
        CLEAN.replace("4.5\n", "4.5\nuser,item,rating\n"),
        'user,item,rating,review\n007,NA,4.5,"Fine.\nAdd leek, salt, oil, and thyme."\n'
        "7,1e5,1,no\nЁж,é,5,\n",
        "USER ID,Movie-ID,Stars\n" + BODY,
        "note,rating,itemId,userId\n" + '"a\nb",4.5,NA,007\n,1,1e5,7\nx,5,é,Ёж\n',
        '{"reviewerID": "007", "asin": "NA", "overall": 4.5}\n\n'
        '{"reviewerID": 7, "asin": 1e5, "overall": 1}\n'
        '{"asin": "é", "reviewerID": "Ёж", "overall": "5"}',
    ],
)
def test_files_as_people_save_them(content):
    assert rows(read(content)) == ROWS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, module):
    assert rows(read(module.compress(CLEAN.encode()), f"r.csv.{suffix}")) == ROWS


def test_parquet_and_frames():
    frame = pd.DataFrame(ROWS, columns=["User", "Item", "Rating"])
    frame.to_parquet("r.parquet")
    for table in ("r.parquet", frame, pd.DataFrame(ROWS)):
        assert rows(read_ratings(table, Layout())) == ROWS
    numeric = pd.DataFrame({"user": [1.0, 20000000000.0], "item": [3, 4], "liked": [True, False]})
    assert rows(read_ratings(numeric, Layout())) == [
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
    assert rows(read(content, **layout)) == ROWS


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
    assert standing_rows(ratings)["rating"].tolist() == [5]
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
        ("a,b,x\n1,2,3\n", "user="),
        ("1,2,oops\n1,3,3\n", "line 1"),
        ('user,item,rating,note\na,b,1,"open\nc,d,2,x\n', "line 2: a quote is not closed"),
        ('user\titem\trating\tnote\na\tb\t1\t"good\nc\td\t2\t12"\n', "line 2: a quote"),
        ("0 0 5 0 0 2\n4 0 0 0 1 0\n", "one row a rating"),
        (",Di,Ed\nUp,5,\nJaws,,4\n", "one row a rating"),
        ("7:\n11,3,2005-01-02\n12,5,2005-02-03\n", "one row a rating"),
        ("1 5 8 9\n2 4\n3 7 8\n", "one row a rating"),
        ("0,1,2\n5,6,4\n7,8,1\n", "header=no or header=yes"),
        ("0,7,1,4\n1,7,2,5\n2,8,1,2\n3,9,3,1\n", "positions as user="),
        ("Book Id,Title,My Rating\n1,Up,5\n", "no user column.*'My Rating'"),
        ("user,item,rating\na,b,0\nc,b,0\nd,b,1\ne,b,5\n", "unrated=0.*unrated=none"),
        ("user,item,rating\na,b,-1\nc,b,-1\nd,b,1\ne,b,9\n", "unrated=-1"),
        ("user,item,rating,time\na,b,1,1600000000000\na,b,5,1700000000\n", "another unit"),
        ("user,item,rating,date\na,b,1,11302021\na,b,5,01052022\n", "date_format=%m%d%Y"),
        ("user,item,rating,when\na,b,5,2024-01-02\na,b,1,2020-01-02\n", "'when'.*time="),
        ("user,item,rating,date\na,b,1,113021\na,b,5,010522\n", "date_format="),
        ("user,item,rating,time\na,b,5,18:00\n", "time=none"),
        ("user,item,rating\n,b,1\nc,d,2\n", "line 2: the user is missing.*skip_bad_rows="),
        ("user,item,rating,rating\na,b,1,2\n", "2 columns named"),
        ("user;item;rating\na;b;1,234\n", "decimal="),
        ("user,item,rating\na,b,like\nc,d,3\n", "line 3"),
        ("user,item,rating,date\na,b,1,01/02/2024\n", "day or the month first.*date_format="),
        ("user,item,rating,date\na,b,1,2024-01-02\nc,d,1,soon\n", "line 3.*time=none"),
        ("user,item,rating\né,b,1\n".encode("cp1252"), "encoding=cp1252"),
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
        assert read(line).frame["item_id"].tolist() == ["B000000001"]


def imported(name="mine", **options):
    path = Path("dataset", name, f"{name}.inter")
    return read_interactions(path, AtomicFields(), ["user_id", "item_id"], **options)


def test_an_import_keeps_its_ids_and_thresholds():
    users = ['a"b', '"q"', "t\tab", "NA", "=1+1"]
    frame = pd.DataFrame({"user": users, "item": "x", "rating": [2, 4, 6, 8, 10]})
    frame.to_csv("r.csv", index=False)
    account = recbole_pane.import_ratings("r.csv", "mine", like_threshold=7)
    assert "Ratings: 5, by 5 users, of 1 items." in account
    assert sorted(imported().to_numpy().tolist()) == sorted(frame.to_numpy().tolist())
    assert yaml.safe_load(Path("dataset/mine/signs.yaml").read_text()) == {"like_threshold": 7}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["1700000000000000001", "1700000000000000002"],
            [1700000000000000001, 1700000000000000002],
        ),
        (["1700000000.0", "1.7e9"], [1700000000, 1700000000]),
        (["1700000000001", "1700000000002"], [1700000000001, 1700000000002]),
        (["20240131", "20240201"], [20240131, 20240201]),
        (["1700000000.25", "1700000000.5"], [1700000000.25, 1700000000.5]),
        (["1970-01-02", "1970-01-02 00:00:01"], [86400, 86401]),
        (["", "7"], [np.nan, 7]),
    ],
)
def test_an_import_keeps_times_exactly(cells, expected):
    Path("r.csv").write_text("user,item,rating,time\nu,a,5,{}\nu,b,1,{}\n".format(*cells))
    recbole_pane.import_ratings("r.csv", "mine")
    np.testing.assert_array_equal(imported()["timestamp"], np.array(expected), strict=True)


def test_an_import_of_many_blocks_keeps_every_row_in_order():
    recbole_pane.import_ratings(pd.DataFrame({"user": 1, "item": range(5000)}), "mine")
    assert imported()["item_id"].tolist() == list(map(str, range(5000)))


def test_an_atomic_file_without_ratings():
    path = Path("log.inter")
    path.write_text("user_id:token\titem_id:token\tweight:float\nu\ta\t3\n")
    only_ids = AtomicFields(listed=[])
    table = read_interactions(path, only_ids, ["user_id", "item_id"], asks_about_rating=True)
    assert table.to_dict("records") == [{"user_id": "u", "item_id": "a", "weight": 3}]
    path.write_text("user_id:token\titem_id:token\tgrade:float\nu\ta\t3\n")
    assert list(read_interactions(path, only_ids, [])) == ["user_id", "item_id"]
    with pytest.raises(PaneError, match="RATING_FIELD=grade"):
        read_interactions(path, only_ids, [], asks_about_rating=True)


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


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pipes_are_read_like_files(pack, monkeypatch):
    content = pack(("item,user,rating\n" + "".join(f"i{n},u,5\n" for n in range(999))).encode())
    expected = rows(read(content))
    assert len(expected) == 999
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_bytes, args=[content])
    writer.start()
    assert rows(read_ratings("pipe", Layout())) == expected
    writer.join()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert rows(read_ratings("-", Layout())) == expected


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("r.csv", content)
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, zipped, lambda content: pa.compress(content, "zstd", asbytes=True)]
)
def test_expansion_has_a_limit(pack, monkeypatch):
    monkeypatch.setattr(opening, "EXPANSION_ALLOWANCE", 1000)
    assert rows(read(pack(CLEAN.encode()))) == ROWS
    with pytest.raises(PaneError, match="200 times its size"):
        read(pack(b"u,i,5\n" * 100_000))


def test_a_lack_of_memory_is_a_clear_error(monkeypatch):
    def fail(_):
        raise MemoryError

    monkeypatch.setattr(Path, "read_bytes", fail)
    with pytest.raises(PaneError, match="does not fit in the memory"):
        read(CLEAN)


def test_quotes_inside_an_id_are_kept():
    ratings = read('user\titem\trating\nu\t"Low" live\t5\nu\tLow live\t1\n')
    assert rows(ratings) == [["u", "Low live", 1], ["u", '"Low" live', 5]]


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("user,item,rating,updated_at\nu,a,5,2023-02-01\nu,a,1,2021-01-01\n", {}),
        ("user,item,rating,date,time\nu,a,5,2023-02-01,1:00 PM\nu,a,1,2023-02-01,9:00 AM\n", {}),
        ("user,item,rating,date\nu,a,5,1052022\nu,a,1,11302021\n", {"date_format": "%m%d%Y"}),
        ("user,item,rating,time\nu,a,5,1700000000000000002\nu,a,1,1700000000000000001\n", {}),
        ("user,item,rating,time\nu,a,1,7\nu,a,5,7\nu,a,2,\n", {}),
        ("user,item,rating,when\nu,a,1,2024-01-02\nu,a,5,2020-01-02\n", {"time": "none"}),
    ],
)
def test_the_latest_rating_stands_and_gains_no_weight(content, layout):
    frame = standing_rows(read(content, **layout))
    assert frame["rating"].tolist() == [5]
    assert "weight" not in frame


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([1, 2], [10**9, 2 * 10**9]),
        ([1700000000123, 5], [1700000000123 * 10**6, 5 * 10**6]),
        ([1700000000000000001, NO_TIME], [1700000000000000001, NO_TIME]),
        ([1700000000.5, np.nan], [1700000000500000000, NO_TIME]),
        ([19700102, 19700101], [86400 * 10**9, 0]),
        ([20240131, 20240132], [20240131 * 10**9, 20240132 * 10**9]),
    ],
)
def test_times_as_nanoseconds(numbers, expected):
    assert as_nanoseconds(np.array(numbers)).tolist() == expected


def test_a_frames_dates_are_joined_with_its_times_of_day():
    day = pd.Timestamp("1970-01-02")
    user = uuid.UUID(int=1)
    frame = pd.DataFrame({"user": user, "item": 2, "rating": [5, 1], "date": day})
    ratings = read_ratings(frame.assign(time=["00:02", "00:01"]), Layout())
    assert rows(ratings) == [[str(user), "2", 5, 86520 * 10**9]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a|b,c,4\n", ["a|b", "c", 4]),
        ("Fly, The|c|3,5\n", ["Fly, The", "c", 3.5]),
        ("Di Lee,Heat 2\n", ["Di Lee", "Heat 2", 1]),
    ],
)
def test_a_mark_within_an_id_is_no_separator(content, expected):
    assert rows(read(content)) == [expected]


def test_bad_rows_are_skipped_and_counted():
    ratings = read(CLEAN + ',b,3\nc,d,oops\ne,f\n"g,h,2\n', skip_bad_rows=True)
    assert rows(ratings) == ROWS
    counts = [int(note.split()[1]) for note in ratings.notes if "bad rows" in note]
    assert sum(counts) == 4
    with pytest.raises(PaneError, match="decimal="):
        read("a;b;1,234\nc;d;2\n", skip_bad_rows=True)


def test_zero_is_a_rating_if_it_is_rare_or_the_user_says_so():
    assert len(read("a,x,0\nb,x,1\nc,x,1\nd,x,9\n").frame) == 4
    assert len(read("a,x,0\nb,x,0\nd,x,5\n", unrated="none").frame) == 3
    assert rows(read("a,x,0\nb,x,0\nd,x,5\n", unrated=0)) == [["d", "x", 5]]


def test_a_model_remembers_how_its_file_was_read():
    odd = "wer;was;note;am\né;x;4,5;01/02/2024\né;y;0;03/02/2024\n".encode("cp1252")
    options = {"user": "wer", "item": 2, "rating": "note", "time": "am", "encoding": "cp1252"}
    first = read(odd, unrated=0, decimal=",", date_format="%d/%m/%Y", **options)
    memory = json.loads(json.dumps(first.memory))
    assert rows(read(odd, remembered=memory)) == rows(first)
    assert rows(read("was,note,wer\nx,0,n\ny,2,n\n", remembered=memory)) == [["n", "y", 2]]
    assert rows(read(CLEAN, remembered=memory)) == ROWS
    dated = read("user,item,rating,date\nn,x,4.5,1970-01-02\n", remembered=memory)
    assert rows(dated) == [["n", "x", 4.5, 86400 * 10**9]]
    liked = read("user,item,liked\nn,x,1\nn,y,0\n", remembered=memory)
    assert liked.declared.signs(liked.frame["rating"].to_numpy()).tolist() == [1, -1]
    with pytest.raises(PaneError, match="rating=none"):
        read("user,item\nn,x\n", remembered=memory)
    assert rows(read("user,item\nn,x\n", remembered=memory, rating="none")) == [["n", "x", 1]]
    with pytest.raises(PaneError, match="damaged"):
        read(CLEAN, remembered={"kind": 3})


def test_remembered_positions_hold_only_for_files_of_the_same_shape():
    memory = read("x,a,5\n", user=2, item=1).memory
    assert rows(read("y,b,4\n", remembered=memory)) == [["b", "y", 4]]
    assert rows(read(CLEAN, remembered=memory)) == ROWS


def test_one_persons_export():
    export = "Date,Name,Year,Link,Rating\n1970-01-01,Up,2009,x,4.5\n"
    assert rows(read(export, one_user="me")) == [["me", "Up", 4.5, 0]]
    assert rows(read(CLEAN, one_user="me")) == ROWS
    stars = read(CLEAN).memory
    assert rows(read("50,4\n", one_user="me", remembered=stars)) == [["me", "50", 4]]
    with pytest.raises(PaneError, match=r"'who'.*user=none"):
        read("who,item,rating\na,x,5\na,y,1\nb,x,2\n", one_user="me")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratng": "x"}, "Did you mean 'rating'"),
        ({"self": 1}, "no option 'self'"),
        ({"user": 1.5}, "user="),
        ({"separator": 3}, "separator="),
        ({"like_threshold": float("nan")}, "like_threshold="),
        ({"unrated": [0]}, "unrated="),
        ({"events": {"view": "love"}}, "events="),
        ({"events": "buy=like:-1"}, "events="),
        ({"skip_bad_rows": "perhaps"}, "skip_bad_rows="),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(PaneError, match=message):
        Layout(**options)


@pytest.mark.parametrize("table", [None, 3, {"user": [1]}, np.ones((2, 3)), [1, 2], []])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(PaneError):
        read_ratings(table, Layout())


def test_the_command_line_has_every_option():
    parser = ArgumentParser()
    add_reading_options(parser)
    names = {field.name for field in fields(Layout)}
    assert set(vars(parser.parse_args([]))) == names - {"title"}
    given = reading_options(parser.parse_args(["--unrated=-1", "--header=no", "--skip_bad_rows"]))
    assert Layout(**given) == Layout(unrated=-1, header=False, skip_bad_rows=True)
