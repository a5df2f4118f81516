from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from recbole_pane import PaneError
from recbole_pane.data.ids import UNKNOWN, Ids, as_ids, typed_ids
from recbole_pane.data.reading.catalogue import read_titles
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.lists import read_items, read_pairs, read_users
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.output.text import as_csv


def saved(content):
    Path("list.csv").write_text(content)
    return "list.csv"


@pytest.mark.parametrize("one", ["216", 216, 216.0, np.int32(216), np.float32(216), np.str_("216")])
def test_an_id_is_its_text(one):
    for given in (one, [one], (one,), {one}, np.array([one]), np.array(one), pd.Series([one])):
        assert as_ids(given) == ["216"]


@pytest.mark.parametrize("given", [None, 1.5, np.nan, True, 2.0**60, b"7", [[1]], {1: 2}, [pd.NA]])
def test_what_is_no_id_is_refused(given):
    with pytest.raises(PaneError):
        as_ids(given)


def test_ids_match_exactly_and_then_by_their_other_spellings():
    ids = Ids(pa.array(["[PAD]", "7", "216.0", "5", "5.0", "-abc"]))
    asked = ["7.0", "216", "5", "5.0", "'-abc", "007", "[PAD]", "'7"]
    assert ids.numbers(asked).tolist() == [1, 2, 3, 4, 5, UNKNOWN, UNKNOWN, UNKNOWN]
    assert ids.numbers_of(Ids.of(["5", "?"])).tolist() == [UNKNOWN, 3, UNKNOWN]


def test_our_own_csv_is_read_back():
    texts = ["-abc", "=1+1", "@me", "-5", "a,b"]
    listed = read_items(saved(as_csv(pd.DataFrame({"item_id": texts}))))
    assert Ids(pa.array(["[PAD]", *texts])).numbers(listed["item_id"]).tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("ids", [[3, 2**62 + 1], [3.0, 40.0], ["3", "40"], [3, 2**64 - 1]])
def test_ids_come_back_in_the_type_that_went_in(ids):
    frame = pd.DataFrame({"user": ids, "item": "x", "rating": 5})
    frame.to_parquet("r.parquet")
    for table in (frame, "r.parquet", pa.Table.from_pandas(frame)):
        ratings = read_ratings(table, Layout())
        texts = ratings.frame["user_id"].tolist()
        known = Ids(pa.array(["[PAD]", *texts]), ratings.rows.id_types["user"])
        pd.testing.assert_series_equal(pd.Series(known.names(np.array([1, 2]))), pd.Series(ids))
        assert known.texts(np.array([1])).tolist() == ["3"]


def test_text_files_hold_text_and_matrices_integers():
    assert read_ratings(saved("1,2,5\n"), Layout()).rows.id_types == {
        "user": "text",
        "item": "text",
    }
    assert read_ratings(sparse.eye(2), Layout()).rows.id_types == {"user": "int", "item": "int"}


@pytest.mark.parametrize("other", ["007", "0", "0x7", "+7", "9" * 19])
def test_ids_in_digits_stay_as_they_are(other):
    assert read_users(saved("7\n" * 200 + other)) == ["7", other]


def test_new_ids_fall_back_to_text():
    assert typed_ids(["3", "4.0"], "int").tolist() == [3, 4]
    assert typed_ids(["3", "007"], "int").tolist() == ["3", "007"]


def test_floats_that_have_lost_digits_are_no_ids():
    with pytest.raises(PaneError, match=r"row 2.*exact whole number"):
        read_ratings(pd.DataFrame({"user": [1, 2.0**60], "item": "x"}), Layout())


@pytest.mark.parametrize(
    "content",
    [
        "12\n34\n",
        '\ufeff"12"\r\n\r\n 34 \r\n',
        "item_id\n12\n34",
        "movie\n12\n34",
        "ID\n12\n34",
        "# Recalled\nitem_id,\n12,\n34,\n",
        "# Recalled\nmovie,why\n12,a\n34,b\n",
        "movie,reason\n12,recalled\n34,recalled\n",
        "title;id\nUp;12\nJaws;34\n",
        ",item\n0,12\n1,34\n",
        ",0\n0,12\n1,34\n",
    ],
)
def test_lists_in_files(content):
    assert read_items(saved(content)).to_dict("list") == {"item_id": ["12", "34"]}


@pytest.mark.parametrize(
    "given",
    [
        [12, "34"],
        np.array([12.0, 34.0]),
        pd.Series([12, 34], name="anything"),
        pd.DataFrame({"banned": [12.0, 34.0]}),
        pd.DataFrame([12, 34]),
        pa.table({"why": ["a", "b"], "item": [12, 34]}),
        pa.chunked_array([[12, 34]]),
    ],
)
def test_lists_in_python(given):
    assert read_items(given).to_dict("list") == {"item_id": ["12", "34"]}


def test_each_users_own_list():
    expected = {"user_id": ["9", "9"], "item_id": ["12", "34"]}
    for given in ({9: [12, 34.0]}, pd.DataFrame(expected), saved("item,user\n12,9\n34,9\n")):
        assert read_items(given).to_dict("list") == expected
    assert read_users(saved("item,user\n12,9\n34,9\n")) == ["9"]


def test_empty_lists():
    for content in ("", "\n", "item_id\n", "user,item\n"):
        assert read_items(saved(content)).empty
    assert read_items([]).empty
    assert read_users([]) == []


def test_a_line_of_a_list_is_one_id():
    assert read_items(saved("Big Fish\nFly, The\n"))["item_id"].tolist() == ["Big Fish", "Fly, The"]
    assert read_items(saved("item_id\nbook\nlamp\n"))["item_id"].tolist() == ["book", "lamp"]


@pytest.mark.parametrize(
    "content", ["book\nlamp\n", "0\n12\n", "9,12\n9,34\n", "user_id\n9\n", "Recalled\nitem\n9\n"]
)
def test_an_unclear_list_is_asked_about(content):
    with pytest.raises(PaneError, match="item"):
        read_items(saved(content))


def test_pairs_keep_their_order_and_repeats():
    pairs = [(9, "y"), (2, "x"), (9, "y")]
    for given in (pairs, saved("movie,rating,user\ny,,9\nx,,2\ny,,9\n")):
        table = read_pairs(given, Layout())
        assert table.to_numpy().tolist() == [["9", "y"], ["2", "x"], ["9", "y"]]
    assert read_pairs(pairs, Layout()).attrs["id_types"] == {"user": "int", "item": "text"}


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ('movieId,title,genres\n1,"Fly, The",a|b\n2,Up,c\n', None),
        ("1::Fly, The::a|b\n2::Up::c\n", None),
        ("1|Fly, The|1986\n2|Up|2009\n", None),
        ("id;year;name\n1;1986;Fly, The\n2;2009;Up\n", None),
        ("id;title\n1;Fly, The\n2;Up\n", "title"),
        ("nr;titel\n1;Fly, The\n2;Up\n", None),
        ("1;1986;Fly, The\n2;2009;Up\n", 3),
    ],
)
def test_titles_in_files(content, title):
    assert read_titles(saved(content), title=title).to_dict() == {"1": "Fly, The", "2": "Up"}


def test_titles_in_python():
    frame = pd.DataFrame({"item": [1.0], "title": ["Up"]})
    for given in ({1: "Up"}, pd.Series(["Up"], [1.0]), frame, frame.set_index("item")):
        assert read_titles(given).to_dict() == {"1": "Up"}
    with pytest.raises(PaneError, match="title="):
        read_titles(saved("1;1986;Fly\n2;2009;Up\n"))
