"""The public names are documented, and the reference page agrees with the code."""

import re

import reference

import recbole_pane


def test_the_page_is_what_the_code_says():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.render(), "Run python tests/reference.py."
    assert sorted(re.findall(r"^## (\w+)", page, re.MULTILINE)) == sorted(recbole_pane.__all__)


def test_everything_public_documents_its_arguments():
    missing = []
    for name, thing in reference.entries():
        text = reference.docstring(thing)
        if not text:
            missing.append(name)
        if "The arguments are the same." in text:
            twin = re.search(r"`(\w+)`", text)[1]
            text = reference.docstring(
                dict(reference.entries())[f"{name.partition('.')[0]}.{twin}"]
            )
        for argument in reference.arguments(thing):
            if not re.search(
                rf"`{argument}`|^ +\**(\w+, )*{argument}(, \w+)*:", text, re.MULTILINE
            ):
                missing.append(f"{name}({argument})")
    assert not missing
