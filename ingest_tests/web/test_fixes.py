"""Each refusal and each correctable guess is resolved with the controls of the preview."""

import io
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from ingest_tests.support.web import AMBIGUOUS_DATE_CSV, open_page, open_preview

ORDERS = "order_id,day,amount\n1,2026-01-01,10\n2,2026-01-01,20\n3,2026-01-02,30\n"

FIX_CASES = {
    "renamed column": ("name,spend\na,1\n", "name,cost\nb,2\n", "cost is the new name of spend", [("a", 1), ("b", 2)]),
    "added column": ("name\na\n", "name,cost\nb,2\n", "Accept added", [("a", None), ("b", 2)]),
    "missing column": ("name,spend\na,1\n", "name\nb\n", "Accept added", [("a", 1), ("b", None)]),
    "bad value": ("name,spend\na,1\n", "name,spend\nb,2\nc,TBD\n", "Set that row aside", [("a", 1), ("b", 2)]),
    "bad value as text": ("name,spend\na,1\n", "name,spend\nc,TBD\n", "as text", [("a", "1"), ("c", "TBD")]),
    "outlier": (None, "name,spend\na,$1\nb,TBD\nc,$3\nd,$4\n", "Make spend a number", [("a", 1), ("c", 3), ("d", 4)]),
    "repeated name": (None, "n,n\n1,2\n", "Number the repeated", [(1, 2)]),
    "ambiguous number": (None, "name;spend\na;1.234\n", "Decimal comma", [("a", 1234)]),
    "second table": (
        None,
        "name,spend\na,1\nb,2\n\nregion,units,cost\nx,3,4\ny,5,6\n",
        "second table",
        [("x", 3, 4), ("y", 5, 6)],
    ),
    "no header": (None, "1,2.5\n3,4.5\n", "every row as data", [(1, Decimal("2.5")), (3, Decimal("4.5"))]),
    "JSON object": (None, '{"meta": [1], "items": [{"a": 1}]}', "Read the list items", [(1,)]),
}


@pytest.mark.parametrize(("stored", "content", "label", "expected"), FIX_CASES.values(), ids=FIX_CASES)
def test_one_button_resolves_the_file(workspace, client, stored, content, label, expected):
    if stored:
        workspace.load_content(stored)
    open_preview(client, content).press_button(label).press_button("Load ")
    assert workspace.get_rows() == expected
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows() == expected


@pytest.mark.parametrize(
    ("correction", "label", "expected"),
    [
        (ORDERS.replace(",30", ",35"), "same order_id", [10, 20, 35]),
        (ORDERS.replace(",30", ",35"), "each day", [10, 20, 35]),
        ("order_id,day,amount\n4,2026-01-02,35\n", "each day", [10, 20, 35]),
    ],
)
def test_corrected_file_offers_an_update_with_its_effect(workspace, client, correction, label, expected):
    workspace.load_content(ORDERS)
    page = open_preview(client, correction).press_button(label)
    assert page.get_texts("[aria-label=Totals] dd") == ["3 unchanged", "60 → 65"]
    assert page.get_texts(".before td:last-child") == ["30"]
    assert page.get_texts(".after td:last-child") == ["35"]
    assert workspace.get_rows("amount") == [(10,), (20,), (30,)]
    page.press_button("Load ")
    assert workspace.get_rows("amount") == [(amount,) for amount in expected]


def test_fix_without_a_value_focuses_its_control(workspace, client):
    workspace.write_source(unique_key="name")
    page = open_preview(client, "name,size\na,S\na,M\n").press_button("Choose other key columns")
    assert page.html.css_first("[autofocus]").attributes["name"] == "key"
    page.change_fields({"key": ["name", "size"]}).press_button("Load 2 rows")
    assert workspace.get_rows() == [("a", "M"), ("a", "S")]


def test_unrelated_columns_are_mapped_by_hand(workspace, client):
    workspace.load_content("name,spend\na,1\n")
    page = open_preview(client, "label,cost\nb,2\n").change_fields({"target:label": "name", "target:cost": "spend"})
    page.press_button("Load 1 row")
    assert workspace.get_rows() == [("a", 1), ("b", 2)]


def test_sheet_and_range_are_selected(workspace, client):
    workbook = openpyxl.Workbook()
    workbook.active.append(["x", "y"])
    workbook.active.append([1, 2])
    sheet = workbook.create_sheet("Costs")
    for row in [["note", "name", "cost"], ["-", "a", 1.5], ["-", "b", 2]]:
        sheet.append(row)
    content = io.BytesIO()
    workbook.save(content)
    page = open_preview(client, content.getvalue(), "feed.xlsx")
    assert page.get_texts("#set-sheet option")[1:] == ["Sheet", "Costs", "All sheets"]
    page.change_fields({"set:sheet": "Costs", "set:start_column": "B", "set:end_row": "2"}).press_button("Load 1 row")
    assert workspace.get_rows() == [("a", Decimal("1.5"))]


@pytest.mark.parametrize("is_undone", [True, False])
def test_saved_date_order_is_shown_and_changed(workspace, client, is_undone):
    open_preview(client, AMBIGUOUS_DATE_CSV).press_button("Month first").press_button("Load 1 row")
    assert workspace.get_rows() == [(date(2026, 3, 4), 1)]
    if is_undone:
        workspace.run_command("undo", 1)
    page = open_preview(client, AMBIGUOUS_DATE_CSV).press_button("Read the day first")
    page.press_button("Load 1 row" if is_undone else "Save and rebuild")
    assert workspace.get_rows() == [(date(2026, 4, 3), 1)]


def test_refused_load_keeps_its_fixes(workspace, client):
    workspace.load_content("name,spend\na,1\n")
    output = workspace.load_content("name,cost\nb,2\n", exit_code=1)
    assert '`columns: {"spend": {"aliases": ["cost"]}}`' in output
    assert workspace.run_json("loads", "feed")[0]["fixes"][-1]["settings"] == {"new_columns": "add"}
    open_page(client, "/loads/2").press_button("new name of spend").press_button("Save and rebuild")
    assert workspace.get_rows() == [("a", 1), ("b", 2)]
