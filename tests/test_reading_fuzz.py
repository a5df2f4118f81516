"""However a table is written it reads right, and however it is damaged it raises only PaneError."""

import csv
import gzip
import io
import random
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from recbole_pane import PaneError
from recbole_pane.data.importing import standing_rows
from recbole_pane.data.reading.atomic import AtomicFields, read_interactions
from recbole_pane.data.reading.catalogue import read_catalogue, read_titles
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.lists import read_items, read_pairs, read_users
from recbole_pane.data.reading.ratings import read_ratings

SEEDS = range(120)
IDS = ["7", "007", "1e5", "NA", "é", "Big Fish", "Fly, The", 'a"b', '"q"', "a;b", "a|b", "-x", "#1"]
NOTES = ["", "fine", 'so "good"', "one,\ntwo, three, four, five, six", "a\tb;c"]
DATES = [
    "%Y-%m-%d %H:%M:%S",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %H:%M",
    "%d %b %Y %H:%M",
    "%Y/%m/%d %H:%M",
]
JUNK = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\t",
    b" ",
    b"\0",
    b"\xff",
    b"-",
    b"9" * 30,
    b"{",
    b":",
    b"1e999",
]
READERS = [
    lambda path: read_ratings(path, Layout()).account(),
    lambda path: read_ratings(path, Layout(skip_bad_rows=True), one_user="me").account(),
    lambda path: read_pairs(path, Layout()),
    lambda path: read_interactions(path, AtomicFields(), [], asks_about_rating=True),
    lambda path: read_catalogue(path, Layout()).state(),
    read_items,
    read_users,
    read_titles,
]


def make_table(chance):
    """The text of a table in a random style, and the rating that stands for each pair."""
    n_rows = chance.randint(1, 12)
    hours = chance.sample(range(20_000), n_rows)
    rows = [(chance.choice(IDS), chance.choice(IDS), chance.randint(2, 10) / 2, h) for h in hours]
    expected = {row[:2]: row[2] for row in sorted(rows, key=lambda row: row[3])}
    decimal = chance.choice(".,")
    date_format = chance.choice(DATES)
    table = [["User ID", "movie", "Rating", "date", "review"]]
    for user, item, rating, hour in rows:
        date = (datetime(2020, 1, 1) + timedelta(hours=hour)).strftime(date_format)
        table.append([user, item, str(rating).replace(".", decimal), date, chance.choice(NOTES)])
    has_header = chance.random() < 0.7
    order = chance.sample(range(5), 5) if has_header else range(4)
    text = io.StringIO()
    text.write(chance.choice(["", "\ufeff", "\n", "Export\n\n"]))
    writer = csv.writer(
        text,
        delimiter=chance.choice(",;\t|"),
        lineterminator=chance.choice(["\n", "\r\n", "\n\n"]),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows([row[column] for column in order] for row in table[not has_header :])
    return text.getvalue(), expected


def test_any_style_reads_right_or_is_refused():
    n_read = 0
    for seed in SEEDS:
        text, expected = make_table(random.Random(seed))
        Path("table").write_bytes(text.encode())
        with suppress(PaneError):
            frame = standing_rows(read_ratings("table", Layout()))
            assert frame.set_index(["user_id", "item_id"])["rating"].to_dict() == expected, text
            n_read += 1
    assert n_read > 0.85 * len(SEEDS)


def samples():
    frame = pd.DataFrame(
        {"user": [1, 2, 2], "item": ["a", "b", "a"], "event": ["buy", "view", "hide"]}
    ).assign(plays=[1.5, 2, 3], time=[1700000000, 1700000001, 1700000002])
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False)
    return [
        frame.to_csv().encode(),
        gzip.compress(frame.to_csv().encode(), mtime=0),
        frame.to_json(orient="records", lines=True).encode(),
        frame.to_parquet(),
        workbook.getvalue(),
        b"user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t2\t3\t4\n5\t6\t1\t8\n",
        b"id,title\n1,Up\n2,Jaws\n",
        b"item,tags,price,v,in_stock\n1,a|b,2.5,0.5 1,1\n2,[1],3,[2 3],0\n",
        b'[{"user": 1, "item": 2, "like": 1, "date": "3/14/24 9:00 PM GMT+9"}]',
        b"12\n34\n",
    ]


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(content))
        junk = chance.choice([*JUNK, b"", chance.randbytes(1)])
        content = (
            content[:start] + junk + content[start + chance.choice([0, 1, 1, len(junk), 40]) :]
        )
    return content


def test_damage_raises_only_pane_errors():
    originals = samples()
    n_refused = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        original = chance.choice([*originals, *[make_table(chance)[0].encode()] * 4])
        Path("table").write_bytes(damaged(original, chance))
        for read in READERS:
            try:
                read(Path("table"))
            except PaneError:
                n_refused += 1
    assert 0 < n_refused < len(SEEDS) * len(READERS)


@pytest.mark.parametrize(
    "cell", [None, [1], {"a": 1}, b"\xff", 1j, 10**30, "\ud800", pd.NaT, 1e308]
)
def test_odd_cells_of_a_frame_raise_only_pane_errors(cell):
    for name in ("user", "rating", "count", "time"):
        frame = pd.DataFrame({"user": 1, "item": ["a", "b"], "rating": 5, "count": 1, "time": 1})
        for cells in ([cell, cell], [cell, 1]):
            with suppress(PaneError):
                odd = frame.assign(**{name: pd.Series(cells, dtype=object)})
                assert len(read_ratings(odd, Layout(count="count")).frame) == 2
