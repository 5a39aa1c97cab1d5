"""Aggregate queries on one source."""

from datetime import date
from decimal import Decimal

import pytest

from ingest_platform.errors import Code
from ingest_platform.query.aggregate import list_fields
from ingest_tests.support.queries import capture_query_error, run_query


def test_sums_are_exact_and_differing_single_values_are_null(ads_workspace):
    assert run_query(ads_workspace, by=["Campaign"], metrics=["ad.spend", "owner", "ctr"]) == [
        ("a", Decimal("0.3"), None, None),
        ("b", 4, "kim", Decimal("0.2")),
        (None, 8, "kim", Decimal("0.3")),
    ]
    assert ads_workspace.run_json("query", "feed") == [{"Ad Spend": 12.3, "Clicks (all)": 12, "ctr": None}]
    assert "12.30" in ads_workspace.run_command("query", "feed")


def test_changed_aggregate_applies_without_reload(ads_workspace):
    ads_workspace.write_source(columns={"ctr": {"aggregate": "max"}, "owner": {"aggregate": "count_distinct"}})
    assert run_query(ads_workspace, metrics=["ctr", "owner"]) == [(Decimal("0.5"), 2)]
    ads_workspace.write_source(columns={"owner": {"aggregate": "sum"}})
    error = capture_query_error(ads_workspace, metrics=["owner"])
    assert error.code == Code.INVALID_SETTINGS
    assert "'owner'" in error.cause


def test_grain_truncates_date_column(ads_workspace):
    weeks = [(date(2025, 12, 29), 1), (date(2026, 1, 5), 9), (date(2026, 1, 26), 2)]
    assert run_query(ads_workspace, metrics=["Clicks (all)"], grain="week") == weeks
    months = run_query(ads_workspace, by=["owner", "day"], metrics=["Clicks (all)"], grain="month", last="2026-01-31")
    assert months == [("kim", date(2026, 1, 1), 1), ("lee", date(2026, 1, 1), 9)]


@pytest.mark.parametrize("offset", ["", "Z"])
def test_date_range_includes_whole_last_day(workspace, offset):
    workspace.write_source(date_column="at")
    times = "01T23:59:59", "02T00:00:00", "02T23:59:59", "03T00:00:00"
    workspace.load_content("at,n\n" + "".join(f"2026-01-{time}{offset},{2**n}\n" for n, time in enumerate(times)))
    assert workspace.run_json("query", "feed", "--from", "2026-01-02", "--to", "2026-01-02") == [{"n": 6}]


def test_invalid_query_reports_code_and_relevant_value(ads_workspace):
    ads_workspace.write_source()
    ads_workspace.write_source("unloaded")
    for arguments, code, expected_value in [
        ("fed", Code.UNKNOWN_SOURCE, "'feed'"),
        ("unloaded", Code.INVALID_QUERY, "unloaded"),
        ("feed --by campain", Code.INVALID_QUERY, "'campaign'"),
        ("feed --from 2026-01-01", Code.INVALID_QUERY, "'day'"),
        ("feed --from 2026-02-30", Code.INVALID_USAGE, "2026-02-30"),
        ("feed --from 2026-01-02 --to 2026-01-01", Code.INVALID_QUERY, "2026-01-02"),
        ("feed --by day --grain fortnight", Code.INVALID_QUERY, "quarter"),
    ]:
        output = ads_workspace.run_command("query", *arguments.split(), exit_code=2)
        assert output.startswith(code), arguments
        assert expected_value in output
    assert list_fields(ads_workspace.open_workspace(), "unloaded") == []


def test_grain_defaults_to_the_only_date_column(workspace):
    workspace.load_content("day,n\n2026-01-13,1\n2026-01-14,2\n")
    assert workspace.run_json("query", "feed", "--grain", "month") == [{"day": "2026-01-01", "n": 3}]
    workspace.load_content("ordered,shipped,n\n2026-01-13,2026-02-01,1\n", source="orders")
    assert Code.INVALID_QUERY in workspace.run_command("query", "orders", "--grain", "month", exit_code=2)
