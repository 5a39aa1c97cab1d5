"""Subtotals are set aside, with or without a total label, and data rows that resemble them are loaded."""

import pytest

from ingest_platform.formats.csv import blocks
from ingest_platform.formats.layout import group_rows
from ingest_tests.support.sample_files import build_workbook, get_rejected_lines

NORTH = "2026-01-01,North,10\n2026-01-02,North,20\n"
SOUTH = "2026-01-01,South,5\n2026-01-02,South,7\n"


@pytest.mark.parametrize("grand_total", ["", "Grand Total,,42\n", "Total,,42\n"])
@pytest.mark.parametrize("label", ["Subtotal", "Total", "Zwischensumme", "소계"])
@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("has_dates", [False, True])
def test_labelled_subtotals_are_set_aside(preview_content, grand_total, label, is_above, has_dates):
    content = "Date,Region,Amount\n"
    for rows, subtotal in ((NORTH, f"{label},North,30\n"), (SOUTH, f"{label},South,12\n")):
        content += subtotal + rows if is_above else rows + subtotal
    if not has_dates:
        content = content.replace("2026-01-", "item ").replace("Date", "Item")
    preview = preview_content(content + grand_total)
    assert [row["Amount"] for row in preview.rows] == [10, 20, 5, 7]


SUBTOTALS = {
    "two metrics": (
        "Region,Item,Units,Amount\nN,a,1,10\nN,b,2,20\nN,c,3,5\nN,Subtotal,6,35\nS,a,4,1\nS,b,4,2\nS,c,1,4\n"
        "S,Subtotal,9,7\nGrand Total,,15,42\n",
        [5, 9, 10],
    ),
    "only one": ("Region,Item,Amount\nN,a,10\nN,b,20\nN,Subtotal,30\nS,a,5\n", [4]),
    "not additive": (f"Date,Region,Users\n{NORTH}Subtotal,North,25\n{SOUTH}Subtotal,South,9\n", [4, 7]),
    "distinct users": ("Region,Item,Users\nN,a,10\nN,b,20\nN,Subtotal,25\nS,c,5\nS,d,7\nS,Subtotal,9\n", [4, 7]),
    "amount first, date last": (
        "Amount,Region,Date\n10,N,2026-01-01\n20,N,2026-01-02\n30,N,Subtotal\n5,S,2026-01-01\n7,S,2026-01-02\n"
        "12,S,Subtotal\n42,,Grand Total\n",
        [4, 7, 8],
    ),
    "nested": (
        "Region,City,Item,Amount\nN,A,x,1\nN,A,y,2\nN,A,Total,3\nN,B,x,4\nN,B,y,5\nN,B,Total,9\nN,Total,,12\n"
        "S,C,x,6\nS,C,y,7\nS,C,Total,13\nS,D,x,8\nS,D,Total,8\nS,Total,,21\nGrand Total,,,33\n",
        [4, 7, 8, 11, 13, 14, 15],
    ),
    "nested, above": (
        "Name,Amount\nN Total,12\nA Total,3\nx,1\ny,2\nB Total,9\nx,4\ny,5\nS Total,13\nC Total,13\nx,6\ny,7\n",
        [2, 3, 6, 9, 10],
    ),
    "above, one label column": ("Name,Amount\nTotal,30\na,10\nb,20\nTotal,12\nc,5\nd,7\n", [2, 5]),
    "above, no label": ("Name,Amount\n,30\na,10\nb,20\n,12\nc,5\nd,7\n", [2, 5]),
    "group names above": ("Name,Amount\nNorth,30\n  a,10\n  b,20\nSouth,12\n  c,5\n  d,7\nGrand Total,42\n", [2, 5, 8]),
    "group names below": ("Name,Amount\na,10\nb,20\nNorth,30\nc,5\nd,7\nSouth,12\nTotal,42\n", [4, 7, 8]),
    "grand total on top": ("Name,Amount\nGrand Total,42\nNorth,30\na,10\nb,20\nSouth,12\nc,5\nd,7\n", [2, 3, 6]),
    "grand total without a label": ("Name,Amount\nNorth,30\na,10\nb,20\nSouth,12\nc,5\nd,7\n,42\n", [2, 5, 8]),
    "equal members and a group of one": ("Name,Amount\nN,20\na,10\nb,10\nz,0\nS,7\nc,7\nTotal (USD),27\n", [2, 6, 8]),
    "negative values": ("Name,Amount\nIncome,30\na,10\nb,20\nCosts,-12\nc,-5\nd,-7\nTotal,18\n", [2, 5, 8]),
    "three levels": (
        "Name,Amount\nN,12\nA,3\nx,1\ny,2\nB,9\nx,4\ny,5\nS,13\nC,13\nx,6\ny,7\nGrand Total,25\n",
        [2, 3, 6, 9, 10, 13],
    ),
    "a collapsed group": ("Name,Amount\nN,30\na,10\nb,20\nW,100\nS,12\nc,5\nd,7\nGrand Total,142\n", [2, 6, 9]),
    "outline form": ("Region,Item,Amount\nN,,30\n,a,10\n,b,20\nS,,12\n,c,5\n,d,7\nGrand Total,,42\n", [2, 5, 8]),
    "cross-tabulation with a ratio": (
        "Name,Jan,Feb,CTR\nN,30,,2%\na,10,,1%\nb,20,,3%\nS,5,9,2%\nc,5,2,1%\nd,,7,4%\nGrand Total,35,9,2%\n",
        [2, 5, 8],
    ),
    "rounded values": ("Name,Amount\nN,3001\na,1000\nb,2000\nS,1200\nc,500\nd,700\nGrand Total,4201\n", [2, 5, 8]),
    "one group in a pivot table": ("Row Labels,Sum of Amount\nNorth,30\na,10\nb,20\nGrand Total,30\n", [2, 5]),
    "a pivot table without a grand total": ("Row Labels,Sum of Amount\nN,30\na,10\nb,20\nS,12\nc,5\nd,7\n", [2, 5]),
}


@pytest.mark.parametrize("case", SUBTOTALS)
def test_subtotals_are_set_aside(preview_content, case):
    content, lines = SUBTOTALS[case]
    assert get_rejected_lines(preview_content(content)) == lines


def test_group_rows_of_a_workbook_are_set_aside(preview_content):
    rows = [["Name", "Amount"], ["N", 0.3], ["a", 0.1], ["b", 0.2], ["S", 12], ["c", 5], ["d", 7], ["Total", 12.3]]
    assert get_rejected_lines(preview_content(build_workbook(Pivot=rows), "pivot.xlsx")) == [2, 5, 8]


DATA = {
    "a payee named Total": (
        "Date,Payee,Amount\n2026-01-01,a,10\n2026-01-02,b,20\n2026-01-03,TOTAL,30\n2026-01-04,c,5\n",
        [],
    ),
    "sums by chance": ("Name,Amount\nN,30\na,10\nb,20\nS,12\nc,5\nd,7\nGrand Total,84\n", [8]),
    "sums by chance, no total": ("Name,Amount\nN,30\na,10\nb,20\nS,12\nc,5\nd,7\n", []),
    "a numbered list": ("No,Name\n1,Shell\n2,BP\n3,Total\n", []),
    "distinct users": ("Country,Users\nUS,5\nDE,3\nFR,2\nUK,1\nIT,1\nTotal,6\n", [7]),
    "half of the sum by chance": ("Product,Orders\na,3\nb,2\nc,2\nd,1\nTotal,4\n", [6]),
    "a mean as the total": ("Name,Price\na,1234.56\nb,1234.56\nTotal,1234.56\n", [4]),
    "a flat pivot table": ("Row Labels,Count of Name\na,3\nb,1\nc,2\nd,2\ne,1\nf,1\n", []),
    "two equal groups": ("Name,Amount\na,100\nb,200\nTotal,300\nc,120\nd,180\nTotal,300\n", [4, 7]),
    "a total of a part": ("Name,Clicks\na,300\nb,100\nc,200\nTotal: Search,300\n", [5]),
}


@pytest.mark.parametrize("case", DATA)
def test_rows_that_resemble_subtotals_are_data(preview_content, case):
    content, lines = DATA[case]
    assert get_rejected_lines(preview_content(content)) == lines


AMBIGUOUS = [
    "Name,Amount\nNorth,30\na,10\nb,20\nGrand Total,30\n",
    "Name,Amount\nNorth,300\nb,200\nSouth,120\na,100\nd,70\nc,50\nTotal,420\n",
]


@pytest.mark.parametrize("content", AMBIGUOUS)
def test_total_that_contradicts_the_rows_is_refused_with_a_fix(preview_content, content):
    error = preview_content(content).error
    assert error.code == "AMBIGUOUS_LAYOUT"
    assert preview_content(content, **error.fixes[0].settings).row_count == content.count("\n") - 2


def test_accepted_delivery_is_not_refused_in_a_rebuild(workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(group_rows._GrandTotalCheck, "is_consistent", lambda check: True)
        workspace.load_content(AMBIGUOUS[0])
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows("sum(Amount)") == [(60,)]


def test_pivot_table_of_several_batches_is_refused(preview_content, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 2000)
    content = "Name,Amount\n" + "North,30\na,10\nb,20\n" * 500 + "Grand Total,15000\n"
    assert preview_content(content).error.code == "AMBIGUOUS_LAYOUT"


@pytest.mark.parametrize(
    ("rows", "expected_names"),
    [
        ("a,10\nb,20\nTotal France,30\nc,5\nd,7\nTotal Germany,12\n", "a b c d"),
        ("Total France,30\na,10\nb,20\nTotal Germany,12\nc,5\nd,7\n", "a b c d"),
        ("a,12000.37\nb,34000.37\nTotal France,46000.74\nc,5\n", "a b c"),
        ("a,10\nb,20\nTotal Wine,30\nc,5\n", "a b Total Wine c"),
        ("a,10\nb,20\nTotal Wine,30\nc,5\nd,7\nTotal Gym,9\n", "a b Total Wine c d Total Gym"),
    ],
)
def test_prefixed_label_needs_six_digits_or_matching_peers(preview_content, rows, expected_names):
    assert " ".join(row["Name"] for row in preview_content("Name,Sales\n" + rows).rows) == expected_names


@pytest.mark.parametrize(
    "content",
    [
        "Metric,Value\nNew users,120\nSessions,900\nOrders,33\nTotal revenue,4000\n",
        "KPI,Value\nTotal spend,500\nClicks,120\nTotal conversions,9\n",
        "order_id,customer,qty,amount\n1001,a,1,9.99\n1002,b,2,19.98\n1003,c,1,9.99\n1004,d,4,39.96\n",
        "Rating,Count,Share\nExcellent,30,37.5%\nGood,20,25%\nPoor,10,12.5%\nAverage,20,25%\n",
    ],
)
def test_edge_row_with_evidence_of_data_is_loaded(preview_content, content):
    assert preview_content(content).row_count == content.count("\n") - 1
