"""The fast path for uniform JSON either preserves each value or declines the block."""

from decimal import Decimal

import pyarrow as pa
import pytest

from ingest_platform.config.layout import LayoutSettings
from ingest_platform.config.limits import Limits
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.uniform import parse_uniform_rows


def parse_second_value(tmp_path, first, second):
    rows = [f'{{"a": {{"b": {value}}}}}'.encode() for value in (first, second)]
    file = InputFile(tmp_path, "rows.json", LayoutSettings(), Limits(), tmp_path)
    batch = parse_uniform_rows(b"\n".join(rows), rows[:1], pa.array([1, 2]), file)
    return batch.columns["a", "b"][1].as_py() if batch else "declined"


@pytest.mark.parametrize(
    "number", ["0", "0.0", "100", "-1.50", "1e-7", "1.25e-09", "999999999999999999", "912345678901234567.25"]
)
def test_numbers_keep_their_value(tmp_path, number):
    assert Decimal(parse_second_value(tmp_path, "0.5", number)) == Decimal(number)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1", "1.5"),
        ("1", "12345678901234567890"),
        ("1", '"007"'),
        ("0.5", '"007"'),
        ("0.5", "1e-30"),
        ("0.5", "1e30"),
        ("0.5", "9999999999999999999"),
        ("0.5", "0.000000000000000000001"),
        ("0.5", "99999999999999999e19"),
        ("0.5", "1e100"),
        ("0.5", "1234567890123456789012.5"),
        ("0.5", "NaN"),
        ('"x"', "1"),
        ("null", '{"c": 1}'),
        ("[1]", "[1]"),
        ("1", '1, "new": 2'),
    ],
)
def test_unsafe_or_mixed_values_are_declined(tmp_path, first, second):
    assert parse_second_value(tmp_path, first, second) == "declined"


@pytest.mark.parametrize(
    ("common_row", "late_row", "expected_value"),
    [
        (b'{"a": null}', b'{"a": 7}', "7"),
        (b'{"a": 0}', b'{"a": 1.5}', "1.5"),
        (b'{"b": 1}', b'{"b": 1, "a": "x"}', "x"),
    ],
)
def test_a_type_or_key_that_the_first_rows_lack_is_parsed(tmp_path, common_row, late_row, expected_value):
    rows = [*[common_row] * 100, late_row]
    file = InputFile(tmp_path, "rows.json", LayoutSettings(), Limits(), tmp_path)
    batch = parse_uniform_rows(b"\n".join(rows), rows, pa.arange(1, 102), file)
    assert batch.columns["a",][100].as_py() == expected_value
