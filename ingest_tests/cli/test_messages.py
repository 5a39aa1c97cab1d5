"""Notes and errors give the names and values that the user needs next."""

import io
import re

import openpyxl
import pytest

from ingest_platform.names import format_count


def test_printed_fix_can_be_appended_to_the_source_file(workspace):
    output = workspace.load_content("day,n\n01/02/2026,1\n", exit_code=1)
    (setting,) = re.findall("- Day first: `(.*)`", output)
    workspace.write_file(f"kind: upload\n{setting}\n", "sources/feed.yaml")
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows("day::varchar") == [("2026-02-01",)]


def test_prefixed_column_is_reported_on_its_first_load(workspace):
    output = workspace.load_content("ID,csv_note\n1,a\n")
    assert "'csv_ID'" in output
    assert "csv_note" not in output
    assert "csv_" not in workspace.load_content("ID,csv_note\n2,b\n")


@pytest.mark.parametrize(
    ("pattern", "equivalent"), [("%d/%m/%Y", "dd/MM/yyyy"), ("%Y-%m-%dT%H:%M", "yyyy-MM-dd'T'HH:mm")]
)
@pytest.mark.parametrize("key", ["date_format", "request_date_format"])
def test_strftime_pattern_is_rejected_with_its_equivalent(workspace, key, pattern, equivalent):
    workspace.write_source(kind="url", url="http://127.0.0.1/$date", **{key: pattern})
    assert f'"{equivalent}"' in workspace.run_command("check", exit_code=2)


def test_unknown_key_lists_the_valid_keys_below_the_suggestion(workspace):
    workspace.write_source(uniqe_key="k")
    suggestion, valid_keys = workspace.run_command("check", exit_code=2).splitlines()
    assert suggestion.endswith("'unique_key'?")
    assert "replace_by" in valid_keys


@pytest.mark.parametrize(
    "settings", [{"unique_key": "k", "update": "upsert"}, {"filter": "n > 0"}, {"computed": {"m": "n * 2"}}]
)
def test_rebuild_needed_names_the_added_setting(workspace, settings):
    workspace.load_content("k,n\na,1\n")
    workspace.write_source(**settings)
    cause = workspace.run_command("check", exit_code=2).splitlines()[0]
    assert re.findall("`(.*?)`", cause) == list(settings)[:1]


def test_failed_rebuild_names_the_source_file_if_its_error_has_no_remedy(workspace):
    workspace.load_content(build_workbook(), "rows.xlsx")
    workspace.write_source(sheet="q3")
    assert "sources/feed.yaml" in workspace.run_command("rebuild", "feed", exit_code=1)


def build_workbook():
    workbook = openpyxl.Workbook()
    for row in ["k", "n"], ["a", 1]:
        workbook.active.append(row)
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def test_sync_warns_of_a_path_without_matches_but_not_of_an_empty_inbox(workspace, caplog):
    workspace.write_source("dropped", kind="folder", path="*.cvs")
    workspace.write_source("uploaded")
    workspace.run_command("sync")
    (message,) = caplog.messages
    assert "*.cvs" in message


def test_preview_title_counts_only_the_rows_that_are_shown(workspace):
    for row_count, expected_pattern in (1, r"^1 row\b"), (500, r"^First \d+ of 500 rows"):
        path = workspace.write_file("campaign_name,clicks\n" + "".join(f"k{index},1\n" for index in range(row_count)))
        assert re.search(expected_pattern, workspace.run_command("preview", path), re.MULTILINE)


@pytest.mark.parametrize(
    ("quantity", "noun", "expected"),
    [(1, "delivery", "1 delivery"), (0, "delivery", "0 deliveries"), (2, "day", "2 days")],
)
def test_count_agrees_with_its_noun(quantity, noun, expected):
    assert format_count(quantity, noun) == expected
