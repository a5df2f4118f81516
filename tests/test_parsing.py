from pathlib import Path

import pytest

from recbole_pane import PaneError
from recbole_pane.settings.parsing import parse_value, read_settings


def multiplying(first, template):
    """Each line stands for eight of the one before."""
    lines = [f"n0: &n0 {first}"]
    for level in range(1, 12):
        lines.append(f"n{level}: &n{level} " + template % ",".join([f"*n{level - 1}"] * 8))
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(64,32)", [64, 32]),
        ("(64,)", [64]),
        ("[Heat (1995), b]", ["Heat (1995)", "b"]),
        ("((1, 2), ('a)', 1e-3))", [[1, 2], ["a)", 0.001]]),
        ("[(1,2),(3,4)]", [[1, 2], [3, 4]]),
        ("{'RS': (8,1,1)}", {"RS": [8, 1, 1]}),
        ("{rating: '(0,3)'}", {"rating": "(0,3)"}),
        *[(text, text) for text in ("(0,inf)", "(0,3]", "(1,2);(3,4)", "(draft)")],
    ],
)
def test_a_tuple_is_a_list_and_an_interval_stays_text(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize(
    "text",
    [
        multiplying("[1]", "[%s]"),
        multiplying("{a: 1}", "{<<: [%s]}"),
        "a: &a " + "x" * 10_000 + "\nb: [" + "*a," * 1000 + "]",
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "n0: &n0 []\n" + "\n".join(f"n{n + 1}: &n{n + 1} [*n{n}]" for n in range(50)),
        "#" * 2**21,
    ],
    ids=["aliases", "merges", "long text", "cycle", "deep", "deep by alias", "large"],
)
def test_settings_past_a_limit_get_a_short_message(text):
    Path("big.yaml").write_text(text)
    with pytest.raises(PaneError, match=r"^big\.yaml .*limit.{,80}$"):
        read_settings("big.yaml")


def test_a_value_on_the_command_line_has_the_same_limits():
    with pytest.raises(PaneError, match="limit"):
        parse_value("[" * 5000)


def test_modest_aliases_work_and_a_bad_tag_is_named():
    Path("good.yaml").write_text("a: &a {x: 1}\nb: {<<: *a, y: 2}")
    assert read_settings("good.yaml")["b"] == {"x": 1, "y": 2}
    Path("bad.yaml").write_text("epochs: !!int many")
    with pytest.raises(PaneError, match="not valid YAML"):
        read_settings("bad.yaml")
