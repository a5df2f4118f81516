"""No column that matters is passed over, and a model reads later files as it read its own."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from recbole_pane import PaneError
from recbole_pane.data.ids import Ids
from recbole_pane.data.reading.catalogue import read_titles
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.lists import read_items, read_pairs, read_users
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.signs import DISLIKE, LIKE, RETURN, SEEN, UNDO

STARS = "user,item,stars\na,x,5\nb,x,1\n"
EVENTS = "user,item,event\na,x,buy\nb,x,view\n"
FLAGS = "user,item,tap,heart,ugh\na,w,0,0,0\na,x,1,1,0\na,y,1,0,\na,z,1,1,1\n"


def saved(content):
    Path("t.csv").write_text(content, encoding="utf-8")
    return "t.csv"


def read(content, remembered=None, **layout):
    return read_ratings(saved(content), Layout(**layout), remembered=remembered)


def times(ratings):
    return [str(pd.Timestamp(time)) for time in ratings.frame["timestamp"]]


def test_a_named_column_of_a_list_beats_id():
    assert read_users(saved("id,member,left_on\n1,40,2024-01-01\n2,9,2024-01-02\n")) == ["40", "9"]
    listed = read_items(saved("id,user,song\n1,40,70\n"))
    assert listed.to_dict("list") == {"user_id": ["40"], "item_id": ["70"]}
    assert read_titles(saved("id,song,title\n1,70,Low\n")).to_dict() == {"70": "Low"}
    assert read_titles(saved("id,song\n70,Low\n")).to_dict() == {"70": "Low"}


@pytest.mark.parametrize(
    ("reader", "content"),
    [
        (read_users, "id,username\n1,di\n"),
        (read_users, "customer_id,account_id\n1,2\n"),
        (read_users, "id,email\n1,di@example.org\n2,ed@example.org\n"),
        (read_items, "id,user\n0,7\n1,7\n"),
        (read_items, "id,sku\n1,2\n"),
        (read_items, "viewer_id,item\n1,2\n"),
        (read_items, "item,Buyer\n1,di\n"),
    ],
)
def test_a_list_in_which_two_columns_could_be_meant_is_asked_about(reader, content):
    with pytest.raises(PaneError, match=r"[Hh]ead .*(user|item)_id"):
        reader(saved(content))


def test_lists_know_a_models_column_names_and_users():
    memory = read("wer,was\ndi,x\n", user="wer", item="was").memory
    expected = {"user_id": ["di"], "item_id": ["x"]}
    assert read_items(saved("id,was,wer\n1,x,di\n"), None, memory).to_dict("list") == expected
    assert read_pairs(saved("was,wer\nx,di\n"), Layout(), memory).to_dict("list") == expected
    assert read_users(saved("wer\ndi\n"), None, memory) == ["di"]
    users = Ids.of(["di", "3"])
    with pytest.raises(PaneError, match=r"'qui'.*users"):
        read_items(saved("qui,item\ndi,x\n"), known_users=users)
    assert list(read_items(saved("item,stock,why\nx,3,new\n"), known_users=users)) == ["item_id"]


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("how,user,item\n" + "zap,a,x\n" * 500 + "bin,a,y\n", {}, "'how'.*event="),
        ("user,item,shipped\n" + "a,x,\n" * 500 + "a,y,3 May 2024\n", {}, "'shipped'.*time="),
        ("user,item,rating,ShipDate\na,x,5,45306\n", {}, "'ShipDate'.*time="),
        ("user,item,rating,t\na,x,5,1700000000\n", {}, "'t'.*time=none"),
        ("a,x,1700000000,5,1700000009\n", {"user": 1, "item": 2, "rating": 4}, "column 3.*time="),
        ("user,item,tap,like\na,x,1,0\na,y,1,1\n", {}, r"\(like, tap\).*events=like=like"),
        (FLAGS, {}, "tap, heart, ugh"),
        (FLAGS, {"events": "heart=like,ughh=dislike"}, "Did you mean 'ugh'"),
        (FLAGS + "b,x,0,0,2\n", {"events": "heart=like,ugh=dislike"}, "line 6.*neither 0 nor 1"),
        ("user,item,event,worth\na,x,RATE,9\na,y,RATE,1\n", {}, "'worth' holds.*rating="),
    ],
)
def test_a_column_that_is_left_over_is_asked_about(content, layout, message):
    with pytest.raises(PaneError, match=message):
        read(content, **layout)


def test_times_are_found_by_name_or_by_being_the_only_ones():
    assert times(read("InvoiceDate,user,item\n2024-05-01,a,x\n")) == ["2024-05-01 00:00:00"]
    shifted = read("a,x,900300,buy,1714521600\n", user=1, item=2, rating=4)
    assert times(shifted) == ["2024-05-01 00:00:00"]


def test_a_spreadsheets_day_numbers_are_dates():
    assert times(read("user,item,date\na,x,45306.5\n")) == ["2024-01-15 12:00:00"]
    assert times(read("user,item,timestamp\na,x,45306.25\n")) == ["2024-01-15 06:00:00"]
    assert times(read("user,item,timestamp\na,x,36000\n")) == ["1970-01-01 10:00:00"]


def test_a_small_later_file_raises_no_new_question():
    header = "user,item,quantity,town\n"
    memory = read(header + "".join(f"a,x,2,town {letter}\n" for letter in "abcdefghijkl")).memory
    later = header + "a,x,1,Ely\na,y,1,Ely\nb,y,1,Hull\n"
    assert len(read(later, memory).frame) == 3
    with pytest.raises(PaneError, match="'town'"):
        read(later)


def test_a_late_event_makes_a_column_of_words_a_log():
    log = read("a,x,like\n" * 500 + "a,y,refund\na,x,unlike\n")
    assert log.frame["sign"].tolist()[-3:] == [LIKE, RETURN, UNDO]


def test_a_negative_count_is_a_return():
    frame = read("user,item,event,qty\na,x,buy,3\na,x,buy,-2\n", events="buy=like:5").frame
    assert frame[["sign", "rating", "count", "weight"]].to_numpy().tolist() == [
        [LIKE, 1, 3, 15],
        [RETURN, -1, 2, 10],
    ]
    assert read("user,item,qty\na,x,3\na,x,-2\n").frame["sign"].tolist() == [LIKE, RETURN]


def test_events_may_be_columns_of_0_and_1():
    log = read(FLAGS, events="heart=like:2,ugh=dislike")
    assert log.frame["sign"].tolist() == [SEEN, LIKE, SEEN, DISLIKE]
    assert log.frame["weight"].tolist() == [1, 2, 1, 1]
    assert read(FLAGS, log.memory).frame.equals(log.frame)
    assert read(FLAGS.partition("\n")[0], log.memory).frame.empty
    with pytest.raises(PaneError, match="no column 'ugh'"):
        read("user,item,heart\na,x,1\n", log.memory)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("3/14/2024, 10:00:00 AM GMT+9", "2024-03-14 01:00:00"),
        ("3/14/2024 12:30\u202fam", "2024-03-14 00:30:00"),
        ("2024-03-14 10:00:00.25 +0530 IST", "2024-03-14 04:30:00.250000"),
        ("Thu Mar 14 2024 10:00:00 GMT-0700 (Pacific Daylight Time)", "2024-03-14 17:00:00"),
        ("Thu Mar 14 10:00:00 +0000 2024", "2024-03-14 10:00:00"),
        ("Thu, 14 Mar 2024 10:00:00 GMT", "2024-03-14 10:00:00"),
        ("14/Mar/2024:10:00:00 +0100", "2024-03-14 09:00:00"),
        ("March 14, 2024 at 1:05 PM", "2024-03-14 13:05:00"),
        ("14-Mar-24", "2024-03-14 00:00:00"),
        ("2024年3月14日 10:00", "2024-03-14 10:00:00"),
        ("20240314T100000Z", "2024-03-14 10:00:00"),
        ("2024-03-14 10:00:00 UTC", "2024-03-14 10:00:00"),
    ],
)
def test_dates_and_zones(cell, expected):
    assert times(read(f"user|item|time\na|x|{cell}\n")) == [expected]


def test_what_was_worked_out_or_given_is_remembered():
    first = read("user;item;event;qty;time\na;x;buy;1,5;25/01/2024 10:00\n")
    later = "user;item;event;qty;time\na;x;zap;1,250;05/04/2024\n"
    second = read(later, first.memory, events="zap=like")
    plain = read("user,item,event,time\na,x,buy,2024-05-01\n", second.memory)
    third = read(later, plain.memory)
    assert times(third) == ["2024-04-05 00:00:00"]
    assert third.frame[["sign", "weight"]].to_numpy().tolist() == [[LIKE, 1.25]]
    dated = read("user,item,time\na,x,05/04/2024 9:30\n", date_format="%d/%m/%Y")
    assert times(dated) == ["2024-04-05 09:30:00"]


@pytest.mark.parametrize(
    ("own", "later", "answer"),
    [
        (EVENTS, "user,item\na,x\n", {"event": "none"}),
        (EVENTS, "user,item,stars\na,x,1\n", {"like_threshold": 4}),
        (EVENTS, "user,item,rating\na,x,1\n", {"like_threshold": 1}),
        ("user,item\na,x\n", "user,item,stars\na,x,1\n", {"like_threshold": 4}),
        (STARS, EVENTS, {"event": "event"}),
        (STARS, "user,item\na,x\n", {"rating": "none"}),
    ],
)
def test_a_later_file_of_another_kind_stops_until_the_user_says_what_it_is(own, later, answer):
    memory = read(own).memory
    with pytest.raises(PaneError, match=f"was fitted on.*{next(iter(answer))}="):
        read(later, memory)
    assert read(later, memory, **answer).memory["kind"] == memory["kind"]


@pytest.mark.parametrize("later", ["", "user,item,event\n", "user,item,event\na,x,view\n"])
def test_a_later_file_may_have_no_rows(later):
    memory = read(EVENTS, events="view=ignore").memory
    ratings = read(later, memory)
    assert ratings.frame.empty
    assert ratings.memory == memory
    assert not len(ratings.data.events)


def users_of(table):
    return read_ratings(table, Layout()).frame["user_id"].tolist()


def test_a_matrixs_repeated_entry_is_a_later_rating():
    matrix = sparse.coo_array(([5, 2, 2], ([0, 1, 1], [0, 1, 1])))
    assert read_ratings(matrix, Layout()).data.rows.ratings.tolist() == [5, 2]
    assert read_ratings(matrix, Layout(count="value")).data.rows.weights.tolist() == [5, 4]


def test_one_json_array():
    assert users_of(saved('[\n {"user": 7, "item": "x"},\n {"user": "b", "item": "y"}\n]')) == [
        "7",
        "b",
    ]


def test_the_types_of_a_warehouses_parquet():
    uuid = UUID(int=5)
    for users, expected in (
        (pa.array([Decimal(7)], pa.decimal128(38, 9)), "7"),
        (pa.array([Decimal(10**25)], pa.decimal128(38, 9)), str(10**25)),
        (pa.array([uuid.bytes], pa.uuid()), str(uuid)),
    ):
        parquet.write_table(pa.table({"user": users, "item": ["x"]}), "t.parquet")
        assert users_of("t.parquet") == [expected]
    pd.DataFrame({"item": "x"}, pd.RangeIndex(4, 6, name="user")).to_parquet("t.parquet")
    assert users_of("t.parquet") == ["4", "5"]
    far = pa.array([253402214400], pa.timestamp("s"))
    table = pa.table({"user": [1], "item": [2], "time": far})
    parquet.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True)
    with pytest.raises(PaneError, match=r"9999.*not between the years"):
        users_of("t.parquet")


def test_folders_as_pipelines_leave_them():
    for folder in ("log", "elsewhere"):
        Path(folder).mkdir()
    pd.DataFrame({"user": [7.0, 2e10], "item": "x"}).to_parquet("log/a.parquet")
    Path("elsewhere/b.csv").write_text("user,item\n7.0,y\n20000000000,y\n")
    Path("log/linked").symlink_to(Path("elsewhere").resolve())
    assert users_of("log") == ["7", "20000000000"] * 2
    Path("log/_delta_log").mkdir()
    with pytest.raises(PaneError, match="deleted rows"):
        users_of("log")


@pytest.mark.parametrize(
    ("place", "cell", "message"), [("A2", 2**53 + 1, "line 2.*lost digits"), ("ZZ9000", 1, "far")]
)
def test_a_workbook_that_cannot_be_read_right_is_refused(place, cell, message):
    book = openpyxl.Workbook()
    for row in (["user", "item"], [1, 2], [3, 4]):
        book.active.append(row)
    book.active[place] = cell
    book.save("t.xlsx")
    with pytest.raises(PaneError, match=message):
        users_of("t.xlsx")
