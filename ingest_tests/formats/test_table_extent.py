"""A table ends at its notes, at a second table or at a setting, and every suggested remedy loads it."""

import re

import pytest
import yaml

from ingest_platform.formats.csv import blocks
from ingest_tests.support.sample_files import build_workbook, get_rejected_lines, get_rows

FIRST_TABLE = "campaign,spend\na,10\nb,20\nc,45\n"
FIRST_ROWS = [("a", 10), ("b", 20), ("c", 45)]
SECOND_TABLES = {
    "same first name": "\ncampaign,impressions\na,9000\n",
    "same header": "\nMobile\ncampaign,spend\na,9000\n",
    "no blank row": "campaign,impressions\na,9000\n",
    "other names, no blank row": "channel,visits\nweb,9000\n",
    "comment rows": "\n# Start: 20260101\n# End: 20260121\nweek,signups\nw1,9000\n",
    "detached title": "\nReach\n\nregion,people\nnorth,9000\n",
    "years": "\nregion,2025,2026\nnorth,9000,8000\n",
    "below a total": "Total,75\n\nregion,people\nnorth,9000\nTotal,9000\n",
}


def parse_suggested_settings(error):
    settings = dict.fromkeys(re.findall(r"`(\w+: [^`]+)`", f"{error.cause} {error.remedy}"))
    return [yaml.safe_load(setting) for setting in settings]


@pytest.mark.parametrize("case", SECOND_TABLES)
def test_each_remedy_for_a_second_table_loads_one_table(preview_content, case):
    content = FIRST_TABLE + SECOND_TABLES[case]
    error = preview_content(content).error
    assert error.code == "INVALID_CSV_ROW"
    end_row, header_row, bad_rows, max_bad_rows = parse_suggested_settings(error)
    assert get_rows(preview_content(content, **end_row)) == FIRST_ROWS
    assert get_rows(preview_content(content, **bad_rows, **max_bad_rows)) == FIRST_ROWS
    assert [row[1] for row in get_rows(preview_content(content, **header_row))] == [9000]


@pytest.mark.parametrize("row_count", range(236, 256, 3))
def test_second_table_is_found_at_a_block_boundary(preview_content, monkeypatch, row_count):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 500)
    content = "k,n\n" + "a,1\n" * row_count + "\nReach\nof\nads\nx,y\n" + "b,2\n" * 300
    assert preview_content(content, bad_rows="quarantine", max_bad_rows="100%").row_count == row_count


@pytest.mark.parametrize(
    "content",
    [
        "campaign,spend,,country,visits\na,10,,DE,7\nb,20,,FR,8\nc,45,,,\n",
        "campaign,spend,,campaign,visits\na,10,,DE,7\nb,20,,FR,8\nc,45,,,\n",
        build_workbook(
            data=[["k", "n", None, "c", "m"], ["a", 10, None, "DE", 7], ["b", 20, None, "FR", 8], ["c", 45]]
        ),
    ],
    ids=["other names", "same first name", "workbook"],
)
def test_each_remedy_for_adjacent_tables_loads_one_table(preview_content, content):
    error = preview_content(content).error
    assert error.code == "AMBIGUOUS_LAYOUT"
    first, second, both = parse_suggested_settings(error)
    assert get_rows(preview_content(content, **first)) == FIRST_ROWS
    assert get_rows(preview_content(content, **second)) == [("DE", 7), ("FR", 8)]
    assert len(preview_content(content, **both, duplicate_columns="rename").columns) == 4


def test_second_table_of_text_is_refused(preview_content):
    assert "end_row: 4" in str(preview_content("name,city\nAnn,Rome\nBob,Oslo\n\nproduct,colour\nhat,red\n").error)


def test_placeholder_below_a_blank_row_is_data(preview_content):
    assert get_rows(preview_content("name,n\na,1\n\nb,pending\nc,3\n")) == [("a", "1"), ("b", "pending"), ("c", "3")]


def test_unknown_words_below_a_blank_row_do_not_replace_the_header(preview_content):
    assert preview_content("fruit,n\na,1\n\nb,later\nc,3\n").error.code == "INVALID_CSV_ROW"


@pytest.mark.parametrize("stray_row", [[None, None, 7], [None, None, None, None, "check"]])
@pytest.mark.parametrize("index", [2, 4, 5])
def test_stray_cell_is_not_a_row(preview_content, stray_row, index):
    rows = [["campaign", "spend"], *map(list, FIRST_ROWS), [None, 75]]
    rows.insert(index, stray_row)
    preview = preview_content(build_workbook(data=rows))
    assert get_rows(preview) == FIRST_ROWS
    assert index + 1 in get_rejected_lines(preview)


def test_only_cell_in_an_unnamed_data_column_is_a_row(preview_content):
    rows = [["k", "n"], ["a", 1, 5], [None, None, 6], ["b", 2, 7]]
    assert get_rows(preview_content(build_workbook(data=rows))) == [("a", 1, 5), (None, None, 6), ("b", 2, 7)]


def test_spacer_column_does_not_split_a_table(preview_content):
    assert get_rows(preview_content("k,plan,,actual,gap\na,1,,2,1\nb,5,,,\n")) == [("a", 1, 2, 1), ("b", 5, None, None)]


CAMPAIGNS = "campaign,spend,clicks\na,100.50,11\nb,200.25,23\nc,50.10,7\n"
STATEMENT = "Date,Text,Amount,Balance\n{}2026-01-13,Rent,-5,95\n2026-01-14,Pay,20,115\n{}"
NON_DATA_ROWS = {
    "any label": (CAMPAIGNS + "Acme account,350.85,41\n", [5]),
    "any label, mixed signs": ("k,x,y\na,-50,9\nb,70,-4\nc,-12,-3\nNet,8,2\n", [5]),
    "any label, many rows": ("k,x,y\n" + "a,2,3\n" * 6000 + "Account,12000,18000\n", [6002]),
    "summary label, one column": ("k,n\na,1\nb,2\nOverall,3\n", [4]),
    "summary label on top": ("k,n\nAll campaigns,3\na,1\nb,2\n", [2]),
    "currency code in the amount": ("k,n\na,1.5\nb,2\n,3.50 EUR\n", [4]),
    "currency code in the next cell": ("day,n,memo\n2026-01-13,1.5,x\n2026-01-14,2,y\n,3.50,EUR\n", [4]),
    "short total with a prefix": ("日期,摘要,收入,余额\n2026-01-13,甲,5,5\n2026-01-14,乙,7,12\n\n美元合计,,12", [5]),
    "label with a suffix": (
        "日期,摘要,收入,余额\n2026-01-13,甲,5,5\n2026-01-14,乙,7,12\n合计金额,,90\n",
        [4],
    ),
    "total of one day": ("day,sessions\n2026-01-13,18\n,18\n", [3]),
    "total of one row": ("k,x,y\na,18,4\n,18,4\n", [3]),
    "unnamed row with one equal value": ("k,x\na,18\n,18\n", []),
    "mean": (CAMPAIGNS + "Average,116.95,14\n", [5]),
    "mean above a total": (CAMPAIGNS + "Average,116.95,13.7\nTotal,350.85,41\n", [5, 6]),
    "rating named Average": ("rating,votes\nGreat,4\nGood,5\nPoor,3\nAverage,4\nTotal,16\n", [6]),
    "rating named Average, two columns": ("rating,x,y\nGreat,4,1\nGood,5,9\nPoor,3,2\nAverage,4,8\n", []),
    "longer total label": ("k,spend\na,5\nb,6\nc,9\nTotal spend this month,20\n", [5]),
    "name that starts with Total": ("k,spend\na,5\nb,6\nc,9\nTotal Wine,21\n", []),
    "row count": (CAMPAIGNS + "3 rows,,\n", [5]),
    "page number": (CAMPAIGNS + "Page 1 of 1,,\n", [5]),
    "notice with a date": (CAMPAIGNS + "Report generated,2026-01-05\n", [5]),
    "legend and footnotes": (
        CAMPAIGNS + "\nSymbol legend:\n..,not available\n\nFootnotes:\n1,Final.\n2,Revised.\n\nCite as: Table 1\n",
        [6, 7, 9, 10, 11, 13],
    ),
    "section of data named Notes": (CAMPAIGNS + "\nNotes,,\nd,5,1\n", []),
    "units as words": ("region,men,women\n,Persons,Persons\na,5,1\n", [2]),
    "units above more footnotes than rows": ("k,x,y\n,kWh,kWh\na,5,1\n\nNotes:\n1,Final.\n2,New.\n", [2, 5, 6, 7]),
    "padded notice": (CAMPAIGNS + "Showing top 3 results,,\n", [5]),
    "padded sentence": (CAMPAIGNS + "Figures are delayed by two days.,,\n", [5]),
    "control records": (CAMPAIGNS + "Total_Rows,3\nTotal_Amount,350.85\nRecord count,3", [5, 6, 7]),
    "balances without a date": (STATEMENT.format(",Opening balance,100,\n", ",Closing balance,115,\n"), [2, 5]),
    "balance without an amount": (STATEMENT.format("2026-01-01,Beginning balance as of 1 Jan,,100\n", ""), [2]),
    "balance with a date and an amount": (STATEMENT.format("2026-01-01,Opening balance,100,100\n", ""), []),
    "daily counts that add up": (
        "day,x,y\n" + "".join(f"2026-01-1{n},1,2\n" for n in range(3)) + "2026-01-14,3,6\n",
        [],
    ),
    "sum in one column": (CAMPAIGNS + "d,900,41\n", []),
    "name without metrics": (CAMPAIGNS + "Summer sale for kids,,\n", []),
}


@pytest.mark.parametrize("case", NON_DATA_ROWS)
def test_only_non_data_rows_are_set_aside(preview_content, case):
    content, expected_lines = NON_DATA_ROWS[case]
    preview = preview_content(content)
    assert preview.error is None
    assert sorted(get_rejected_lines(preview)) == expected_lines
