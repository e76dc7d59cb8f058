import csv
import io

import pytest

from ramcade.report.tables import Rate, Table


def parsed(table):
    return list(csv.reader(io.StringIO(table.csv.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    "text", ["=1+1", "+A", "-x", "@SUM(A1)", " =1", "\tx", "1-1", "128, 128", "007", "1.10", "1E5", "Mar-1"]
)
def test_text_that_a_spreadsheet_would_change_is_marked_as_text(text):
    assert parsed(Table.from_rows("", "", "", [{text: text}], [])) == [[f"'{text}"], [f"'{text}"]]


def test_numbers_and_ordinary_text_are_stored_as_they_are():
    row = {"a": -1.23456789, "b": Rate(0.5), "c": "0.00025", "d": 'é, "x"\ny', "e": "right+B", "f": "-4"}
    assert parsed(Table.from_rows("", "", "", [row], []))[1] == [
        "-1.23456789",
        "0.5",
        "0.00025",
        'é, "x"\ny',
        "right+B",
        "-4",
    ]


def test_a_column_is_shown_with_the_decimals_that_suit_it_or_not_at_all():
    rows = [{"big": 2461.4, "small": 0.5, "none": None, "rate": Rate(0.866)}, {"big": 3.2, "small": -0.001}]
    assert Table.from_rows("", "", "", rows, []).formatted_rows == [["2,461", "0.50", "87%"], ["3", "0.00", ""]]
