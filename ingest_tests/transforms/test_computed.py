from datetime import date
from decimal import Decimal

import duckdb
import pytest

from ingest_platform.pipeline import reading
from ingest_platform.transforms import sandbox, syntax


def get_last_load(workspace):
    return workspace.run_json("loads", "feed")[0]


def test_expressions_see_the_row_its_context_and_earlier_columns(workspace):
    workspace.write_source(
        computed={
            "period": "strptime(regexp_extract(_title, 'Period: (.*)', 1), '%B %Y')::date",
            "region": "split_part(_file, '.', 1) -- the file is named after it",
            "cost": "(micros / 1000000)::decimal(18, 2)",
            "doubled": "cost * 2",
            "label": "upper(id)",
        }
    )
    workspace.load_content("Period: March 2026\n\nid,micros\na,1500000\n", "emea.csv")
    expected = [("a", 1500000, date(2026, 3, 1), "emea", Decimal("1.5"), 3, "A")]
    assert workspace.get_rows() == expected
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows() == expected


def test_a_computed_column_is_a_key_a_metric_the_date_column_and_visible_to_the_filter(workspace):
    computed = {"brand": "split_part(campaign, '_', 1)", "day": "make_date(2026, 1, n)", "cost": "micros // 10"}
    workspace.write_source(computed=computed, unique_key="brand", date_column="day", filter="brand <> 'test'")
    workspace.load_content("campaign,n,micros\na_1,1,10\nb_1,2,20\ntest_1,2,90\n")
    workspace.load_content("campaign,n,micros\na_2,2,40\n")
    rows = workspace.run_json("query", "feed", "--metrics", "cost", "--from", "2026-01-02", "--to", "2026-01-02")
    assert rows == [{"cost": 6}]


def test_a_failing_expression_is_a_bad_row_with_its_line_and_value(workspace):
    settings = {"computed": {"part": "split_part(code, '-', 2)", "number": "part::integer"}}
    workspace.write_source(**settings)
    workspace.load_content("code,v\nx-1,1\nx-y,2\n,7\n", exit_code=1)
    load = get_last_load(workspace)
    assert load["error_code"] == "COMPUTED_COLUMN_FAILED"
    assert "line 3, column 'number', value 'x-y'" in load["error"]
    workspace.write_source(**settings, bad_rows="quarantine", max_bad_rows=1)
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows("v, number") == [(1, 1), (7, None)]
    assert workspace.run_sql('select line, "column" from _ingest.rejects') == [(3, "number")]


def test_a_division_by_zero_is_null(workspace):
    workspace.write_source(computed={"each": "spend / clicks"})
    workspace.load_content("k,spend,clicks\na,1,0\nb,1,4\n")
    assert workspace.get_rows("k, each") == [("a", None), ("b", 0.25)]


def test_the_type_follows_an_input_that_was_blank_and_then_widens(workspace):
    workspace.write_source(computed={"doubled": "refund * 2", "copy": "note"})
    workspace.load_content("k,refund,note\na,,\n")
    workspace.load_content("k,refund,note\nb,2,x\n")
    workspace.load_content("k,refund,note\nc,0.25,y\n")
    assert workspace.get_rows("k, doubled, copy") == [("a", None, None), ("b", 4, "x"), ("c", Decimal("0.5"), "y")]


@pytest.mark.parametrize(
    "expression",
    [
        "random()",
        "now()",
        "current_date",
        "age(date '2026-01-01')",
        "sum(v)",
        "row_number() over ()",
        "unnest([1, 2])",
        "(select 1)",
        "current_setting('threads')",
        "v, v",
        "v) + (v",
        "v; select 1",
    ],
)
def test_check_rejects_an_expression_that_is_not_a_function_of_the_row(workspace, expression):
    workspace.load_content("k,v\na,1\n")
    workspace.write_source(computed={"x": expression})
    [result] = workspace.run_json("check", exit_code=2)
    assert result["error_code"] == "INVALID_TRANSFORM"


def test_every_volatile_function_of_duckdb_is_rejected(tmp_path):
    query = "select distinct function_name from duckdb_functions() where stability = 'VOLATILE' and internal"
    with sandbox.open_sandbox(tmp_path) as connection:
        for (name,) in duckdb.sql(query).fetchall():
            with pytest.raises(sandbox.InvalidSqlError):
                syntax.check_deterministic(syntax.parse_expression(connection, f"{name}()"))


@pytest.mark.parametrize("settings", [{"computed": {"x": "spnd * 2"}}, {"filter": "spnd > 2"}])
def test_check_names_the_file_and_the_nearest_column(workspace, settings):
    workspace.load_content("k,spend\na,1\n")
    workspace.write_source(**settings)
    [result] = workspace.run_json("check", exit_code=2)
    assert all(text in result["error"] for text in ("sources/feed.yaml", "'spnd'", "'spend'"))


def test_a_computed_column_cannot_hide_a_delivered_one(workspace):
    workspace.write_source(computed={"V": "1"})
    workspace.load_content("k,v\na,1\n", exit_code=1)
    assert get_last_load(workspace)["error_code"] == "INVALID_TRANSFORM"


def test_a_changed_expression_needs_a_rebuild_that_retypes_the_column(workspace):
    workspace.write_source(computed={"x": "v * 2", "y": "1"})
    workspace.load_content("k,v\na,1\n")
    workspace.write_source(computed={"x": "k || v"})
    assert "REBUILD_NEEDED" in workspace.load_content("k,v\nb,2\n", exit_code=2)
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows() == [("a", 1, "a1")]


def test_preview_shows_computed_values(workspace):
    workspace.write_source(computed={"x": "v * 2"})
    [preview] = workspace.run_json("preview", "feed", workspace.write_file("k,v\na,2\n"))
    assert preview["rows"] == [{"k": "a", "v": 2, "x": 4}]


@pytest.mark.parametrize(
    ("last_row", "expected_sum", "quarantined_count", "pass_count"),
    [("x-1,1", 2, 0, 1), ("x-y,1", 0, 1, 1), ("x-1,0.25", Decimal("0.5"), 0, 2)],
)
def test_a_large_delivery_is_computed_while_it_streams(
    workspace, monkeypatch, last_row, expected_sum, quarantined_count, pass_count
):
    from ingest_platform.transforms.computed import _Computation

    passes = []
    iter_batches = _Computation._iter_batches
    monkeypatch.setattr(_Computation, "_iter_batches", lambda self: passes.append(self) or iter_batches(self))
    monkeypatch.setattr(reading, "MIN_STREAMED_SIZE", 1)
    computed = {"doubled": "v * 2", "number": "split_part(code, '-', 2)::integer"}
    workspace.write_source(computed=computed, bad_rows="quarantine")
    row_count = 120_000
    workspace.load_content("note,code,v\n" + f"{'n' * 100},x-1,1\n" * row_count + f"n,{last_row}\n")
    assert workspace.run_sql("select sum(doubled) from feed") == [(2 * row_count + expected_sum,)]
    load = get_last_load(workspace)
    assert (load["rows_loaded"], load["rows_quarantined"]) == (row_count + 1 - quarantined_count, quarantined_count)
    assert len(passes) == pass_count


PERIOD_FROM_NAME = {"period": r"strptime(regexp_extract(_file, '\d{4}-\d{2}'), '%Y-%m')::date"}
FIXED_COSTS = "item,cost\nrent,100\npower,20\nwater,5\n"


@pytest.mark.parametrize("settings", [{}, {"update": "append"}, {"replace_by": "period"}])
def test_equal_content_is_a_duplicate_only_if_its_name_gives_equal_values(workspace, settings):
    workspace.write_source(computed=PERIOD_FROM_NAME, **settings)
    for name in ("2026-01.csv", "2026-02.csv", "2026-02 (1).csv"):
        workspace.load_content(FIXED_COSTS, name)
    assert get_last_load(workspace)["status"] in ("duplicate", "unchanged")
    totals_sql = "select month(period), sum(cost) from feed group by 1 order by 1"
    assert workspace.run_sql(totals_sql) == [(1, 125), (2, 125)]
    workspace.run_command("rebuild", "feed")
    assert workspace.run_sql(totals_sql) == [(1, 125), (2, 125)]


def test_overlap_rules_compare_a_date_computed_from_the_name_and_the_row(workspace):
    workspace.write_source(computed={"day": "make_date(_file[:4]::int, 1, length(item))"})
    workspace.load_content(FIXED_COSTS, "2025.csv")
    workspace.load_content(FIXED_COSTS, "2026.csv")
    workspace.load_content(FIXED_COSTS, "2026 (1).csv", exit_code=1)
    assert get_last_load(workspace)["error_code"] == "OVERLAPPING_DELIVERY"
    assert workspace.run_sql("select sum(cost) from feed") == [(250,)]


def test_a_quotient_sums_only_if_its_divisor_is_not_a_quantity(workspace):
    computed = {
        "price": "round(spend / nullif(clicks, 0), 2)",
        "cents": "price * 100",
        "converted": "spend / fx_rate",
        "halved": "spend / 2",
    }
    workspace.write_source(computed=computed)
    workspace.load_content("k,spend,clicks,fx_rate\na,10,2,2\nb,30,3,2\n")
    totals = workspace.run_json("query", "feed", "--metrics", ",".join(computed))
    assert totals == [{"price": None, "cents": None, "converted": 20, "halved": 20}]


def test_product_stays_exact_when_both_operands_widen(workspace):
    workspace.write_source(computed={"cost": "qty * amt"})
    workspace.load_content("k,qty,amt\na,1,99999999999999.99\n")
    workspace.load_content("k,qty,amt\nb,2.5,1.12345\n")
    assert workspace.get_rows("k, cost") == [("a", Decimal("99999999999999.99")), ("b", Decimal("2.808625"))]


def test_binding_error_names_the_value_that_made_an_input_text(workspace):
    workspace.write_source(computed={"doubled": "qty * 2"})
    content = "k,qty\n" + "".join(f"row {index},{index}\n" for index in range(50)) + "last,TBD\n"
    output = workspace.load_content(content, exit_code=1)
    assert "INVALID_TRANSFORM" in output
    assert "line 52, value 'TBD'" in output
