from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recbole_pane import PaneError
from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.ids import Ids
from recbole_pane.data.reading.catalogue import read_catalogue
from recbole_pane.data.reading.layout import Layout
from recbole_pane.storage.model_file import read_model_file, write_model_file

SHOP = """item;name;about;tags;brand_id;price;in_stock;embedding
007;Чайник;A kettle that boils a litre in two minutes;kitchen | steel;3;1.299,50;1;[0.5, 1]
7;Mug;;kitchen;3;4,5;0;0.25|2
x;杯子;Holds tea, coffee or a bunch of pencils;;;N/A;;
"""
KINDS = {
    "name": "text",
    "about": "text",
    "tags": "category",
    "brand_id": "category",
    "price": "number",
    "in_stock": "flag",
    "embedding": "vector",
}


def read(content, features=None, remembered=None, older=None, **options):
    Path("items.csv").write_text(content, encoding="utf-8")
    return read_catalogue("items.csv", Layout(**options), remembered, older).with_features(features)


def column(catalogue, name):
    return catalogue.table[name].to_pylist()


def test_each_column_gets_its_kind():
    shop = read(SHOP)
    assert shop.kinds == KINDS
    assert shop.title == "name"
    assert shop.features == ["name", "about", "tags", "brand_id", "embedding"]
    assert column(shop, "about")[1] is None
    assert column(shop, "tags") == [["kitchen", "steel"], ["kitchen"], None]
    assert column(shop, "price") == [1299.5, 4.5, None]
    assert column(shop, "in_stock") == [True, False, None]
    assert column(shop, "embedding") == [[0.5, 1], [0.25, 2], None]
    assert shop.table["embedding"].type == pa.list_(pa.float32(), 2)
    assert "3 items" in shop.account()[0]
    assert shop.rows_of(Ids.of(["x", "7.0", "8", "007"])).tolist() == [-1, 2, 1, -1, 0]


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["39|2|220", "20|2"], "category", ["39", "2", "220"]),
        (["39|2", "20|2"], "category", ["39", "2"]),
        (["0 1 0 0 0 0 1 0"] * 2, "vector", [0, 1, 0, 0, 0, 0, 1, 0]),
        (["15 Jan 2024", "3 Feb 2024"], "category", ["15 Jan 2024"]),
        (["007", "12"], "category", ["007"]),
        (["1", "0"], "number", 1),
        (["1\xa0299,90 €", "n/a"], "number", 1299.9),
        (["Yes", "no"], "flag", True),
        (['["Film Noir", "\\u00e9"]', "[]"], "category", ["Film Noir", "é"]),
        (["['a b', \"Kid's\"]", "['c']"], "category", ["a b", "Kid's"]),
        ([["a", "b"], []], "category", ["a", "b"]),
        ([[3, 4], [5]], "category", ["3", "4"]),
        ([np.array([0.5, 2]), None], "vector", [0.5, 2]),
        ([True, False], "flag", True),
        ([2.5, np.nan], "number", 2.5),
        ([None, None], "text", None),
    ],
)
def test_kinds_of_cells(cells, kind, first):
    catalogue = read_catalogue(pd.DataFrame({"item": [1, 2], "x": cells}), Layout())
    assert catalogue.kinds == {"x": kind}
    assert column(catalogue, "x")[0] == first


def test_a_late_cell_decides_the_kind():
    assert read("item,size\n" + "".join(f"{n},38\n" for n in range(300)) + "x,XL\n").kinds == {
        "size": "category"
    }


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("item,tags\n1,a|b|c\n2,a|c|d\n", {}),
        ("id\ttags\n1\ta|b|c\n2\ta|c|d\n1\ta|b|c\n", {}),
        ("id,title,artist,tags\n1,Up,Di,a|b|c\n2,On,Di,a|c|d\n", {}),
        ("tags,n,code\na|b|c,7,1\na|c|d,8,2\n", {"item": "code"}),
        ("tags,id,nr\na|b|c,7,1\na|c|d,8,2\n", {"remembered": {"columns": {"item": "nr"}}}),
        ('{"item": 1, "tags": ["a", "b", "c"]}\n{"item": 2, "tags": ["a", "c", "d"]}', {}),
        ("item_id:token\ttags:token_seq\n1\ta b c\n2\ta c d\n", {}),
    ],
)
def test_catalogues_as_people_save_them(content, options):
    catalogue = read(content, **options)
    assert catalogue.ids.text_array.to_pylist()[1:] == ["1", "2"]
    assert column(catalogue, "tags") == [["a", "b", "c"], ["a", "c", "d"]]


def test_recboles_types_give_the_kinds():
    header = "item_id:token\tmovie_title:token_seq\tyear:token\tmass:float\tv:float_seq\n"
    films = read(header + "1\tToy Story\t1995\t2\t1 2\n")
    assert films.title == "movie_title"
    expected = {"movie_title": "Toy Story", "year": ["1995"], "mass": 2, "v": [1, 2]}
    assert films.table.to_pylist() == [expected]
    assert read("1::Up (2009)::Comedy|Drama\n2::Jaws::Horror\n").title == "2"


@pytest.mark.parametrize(
    ("content", "features", "message"),
    [
        ("item,price\na,1\nb,2\na,3\n", None, "line 4: the item 'a'.*'price'"),
        ("item,v\na,0.5 1\nb,0.5 1 2\nc,1 1\n", None, "item 'b'.*2 numbers"),
        ('item,price\na,"1,234"\n', None, "item 'a'.*decimal="),
        ("item,price\na,1.5\nb,#REF!\n", None, "item 'b', '#REF!', is not a number"),
        ("item,price\na,1\nb,2\nTotal,3\n", None, "line 4.*a row of sums"),
        ("item,a,a\nx,1,2\n", None, "two columns"),
        ("title,price\nUp,1\n", None, "no item column"),
        ("item,price\n,1\nb,2\n", None, "line 2: the item is missing"),
        (SHOP, ["prize"], "Did you mean 'price'.*'tags'"),
    ],
)
def test_faults_are_named(content, features, message):
    with pytest.raises(PaneError, match=message):
        read(content, features)


def test_a_newer_table_changes_only_its_own_cells():
    shop = read(SHOP, ["tags", "price"])
    newer = read("item,price,tags,size\n7.0,5,010,L\nnew,,12,S\n", older=shop)
    assert newer.ids.text_array.to_pylist()[1:] == ["007", "7", "x", "new"]
    assert newer.kinds == KINDS | {"size": "category"}
    assert newer.features == ["tags", "price"]
    assert column(newer, "price") == [1299.5, 5, None, None]
    assert column(newer, "tags") == [["kitchen", "steel"], ["010"], None, ["12"]]
    assert column(newer, "size") == [None, ["L"], None, ["S"]]
    assert column(newer, "name") == ["Чайник", "Mug", "杯子", None]
    assert column(read("item,embedding\n7,\n", older=shop), "embedding") == [[0.5, 1], None, None]
    assert read("item,price\n", older=shop).table == shop.table
    assert read("item,n\na,3\n", older=read("item,n\na,\n")).kinds == {"n": "number"}
    with pytest.raises(PaneError, match="'price' of item '7', 'ask'"):
        read("item,price\n7,ask\n", older=shop)
    with pytest.raises(PaneError, match="3 numbers"):
        read("item,embedding\n7,0.5 1 2\n", older=shop)


def test_a_few_newer_cells_that_look_like_another_kind_keep_the_columns():
    shoes = read("item,size\na,S\nb,M\n")
    newer = read("item,size\nc,7.5\nd,XL\n", older=shoes)
    assert column(newer, "size") == [["S"], ["M"], ["7.5"], ["XL"]]


@pytest.mark.parametrize("content", [SHOP, "item\na\nb\n", "item,n\na,\n"])
def test_a_model_file_holds_a_catalogue(content):
    catalogue = read(content)
    write_model_file("m.npz", {"catalogue": catalogue.state()})
    state = read_model_file("m.npz")["catalogue"]
    stored = Catalogue.from_state(state)
    assert stored.table == catalogue.table
    assert stored.account() == catalogue.account()
    with pytest.raises(PaneError, match="damaged"):
        Catalogue.from_state(state | {"kinds": {"gone": "text"}})
