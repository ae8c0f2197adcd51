"""A wrong column name fails at import or under mypy, and never reaches a query."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from tablewatch.state import Select, Table, Where


@dataclass
class Thing:
    name: str


THINGS = Table("things", Thing, "", key=("name",))


@pytest.mark.parametrize(
    "wrong", [{"key": ("nam",)}, {"partition_by": "nam"}, {"cluster_by": "nam"}]
)
def test_a_table_refuses_a_column_that_its_row_lacks(wrong):
    with pytest.raises(ValueError, match="things has no column 'nam'"):
        Table("things", Thing, "", **wrong)


@pytest.mark.parametrize("wrong", [{"where": [Where("nam", "=", "a")]}, {"newest": ("nam", 1)}])
def test_a_select_refuses_a_column_that_its_table_lacks(wrong):
    with pytest.raises(ValueError, match="things has no column 'nam'"):
        Select(THINGS, **wrong)


def test_a_column_attribute_is_the_same_as_its_name():
    assert Where(THINGS.c.name, "=", "a") == Where("name", "=", "a")
    assert not hasattr(THINGS.c, "nam")


def test_the_source_names_no_column_by_a_string_which_mypy_could_not_check():
    root, by_string = Path(__file__).parents[3], re.compile(r'(\bWhere|\bwithin|newest=)\(\s*"')
    files = [f for top in ("shared", "services", "console") for f in (root / top).rglob("*.py")]
    assert files
    assert [str(file) for file in files if by_string.search(file.read_text())] == []


@dataclass
class Counted:
    name: str
    rows: int = 5
    note: str | None = None


@dataclass
class Limited:
    name: str
    rows: int | None = 5


@pytest.mark.parametrize("row", [Counted, Limited])
@pytest.mark.parametrize(
    ("stored", "rows"), [("null", 5), ("7", 7), ('"9007199254740993"', 2**53 + 1)]
)
def test_a_json_row_takes_defaults_for_null_and_ignores_later_columns(row, stored, rows):
    text = f'{{"name": "a", "rows": {stored}, "later": 1}}'
    assert Table("t", row, "").parse_all([text]) == [row("a", rows)]
