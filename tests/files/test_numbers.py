"""Numbers as spreadsheets write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textnn.files.reading.numbers import readings, settled_mark, under_mark
from textnn.support.errors import TextnnError

NAN, NONE = np.nan, np.inf


@pytest.mark.parametrize(
    ("cell", "by_point", "by_comma"),
    [
        ("1,234.50", 1234.5, NONE),
        ("1.234,50 €", NONE, 1234.5),
        ("1\u202f234,5", NONE, 1234.5),
        ("1'234.5", 1234.5, NONE),
        ("1,23,456", 123456, NONE),
        ("1,234", 1234, 1.234),
        ("0,450", NONE, 0.45),
        ("$5", 5, 5),
        ("-£5", -5, -5),
        ("USD -5", -5, -5),
        ("($5.00)", -5, NONE),
        ("5-", -5, -5),
        ("−.5", -0.5, NONE),
        ("12%", 12, 12),
        ("1,5E+03", NONE, 1500),
        (2.125, 2.125, 2.125),
        (None, NAN, NAN),
        (" $ -  ", NAN, NAN),
        ("#N/A", NAN, NAN),
        ("1,2,3", NONE, NONE),
        ("2024-01-02", NONE, NONE),
        ("1e999", NONE, NONE),
        ("9" * 400, NONE, NONE),
        ("5 kg", NONE, NONE),
        ("JAN 2026", NONE, NONE),
        ("ABC1234", NONE, NONE),
        ("12 MAY", NONE, NONE),
        ("CHF12", 12, 12),
    ],
)
def test_a_cell_under_each_mark(cell, by_point, by_comma):
    assert np.array_equal(readings([cell]), [[by_point, by_comma]], equal_nan=True)


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([".,", ",."]))
def test_amounts_come_back_as_written(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(".,", marks)) for n in cents]
    assert settled_mark(readings(cells), "it", str) == marks[0]
    assert under_mark(cells, marks[0]).tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        (["1", "", "20"], None),
        (["1,234", "0,5"], ","),
        (["1.234", "2.500"], "."),
        (["1,234", "950"], "could be 1234 or 1.234"),
        (["1.234", "950"], "could be 1.234 or 1234"),
        (["0.5", "0,5"], "point at 0, and a decimal comma at 1"),
    ],
)
def test_a_column_settles_its_mark_or_stops(cells, found):
    if found and found[1:]:
        with pytest.raises(TextnnError, match=found):
            settled_mark(readings(cells), "it", str)
    else:
        assert settled_mark(readings(cells), "it", str) == found


@pytest.mark.parametrize(
    ("mark", "found"),
    [
        (".", [1.5, 1500, NONE, 12.5, 1234.5, NONE]),
        (",", [1500, 1.5, 12.5, NONE, NONE, NONE]),
        (None, [1.5, NONE, NONE, 12.5, 1234.5, NONE]),
    ],
)
def test_a_models_mark_reads_each_cell_alike_whatever_is_beside_it(mark, found):
    cells = ["1.500", "1,500", "12,50", "12.50", "1,234.50", "1_000"]
    assert under_mark(cells, mark).tolist() == found
    assert [under_mark([cell], mark)[0] for cell in cells] == found
