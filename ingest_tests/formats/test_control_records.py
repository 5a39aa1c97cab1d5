"""Header and trailer records are set aside, and category codes that resemble record types are loaded."""

import pytest

from ingest_platform.formats.csv import blocks
from ingest_tests.support.sample_files import get_rejected_lines, get_rows

CODES = [("H", "D", "T"), ("01", "02", "99"), ("HDR", "DTL", "TRL")]
DETAILS = "{1},A-1,10.50\n{1},A-2,20.00\n{1},A-3,5.25\n"


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("trailer", ["{2},3,35.75\n", "{2},,35.75\n", "{2},000005"])
@pytest.mark.parametrize(
    ("start", "settings"),
    [
        ("Type,Reference,Amount\n{0},20260105,\n", {}),
        ("Record Type,Reference,Amount\n", {}),
        ("{0},Reference,Amount\n", {}),
        ("{0},20260105\nType,Reference,Amount\n", {}),
        ("{0},20260105,ACME\n", {"header_row": 0, "column_names": "Type, Reference, Amount"}),
    ],
)
def test_only_detail_records_are_loaded(preview_content, codes, trailer, start, settings):
    rows = get_rows(preview_content((start + DETAILS + trailer).format(*codes), **settings))
    assert [row[1:] for row in rows] == [("A-1", 10.5), ("A-2", 20), ("A-3", 5.25)]


def test_file_without_column_names_is_refused_until_they_are_set(preview_content):
    content = ("{0},20260105\n" + DETAILS + "{2},3\n").format(*CODES[0])
    assert preview_content(content).error.code == "AMBIGUOUS_LAYOUT"
    assert preview_content(content, header_row=0, column_names="Type, Reference, Amount").row_count == 3


def test_records_of_each_batch_of_payments_are_set_aside(preview_content):
    content = "Type,Reference,Amount\nFH,x,\nBH,1,\nD,a,10\nD,b,20\nBT,2,30\nBH,2,\nD,c,5\nBT,1,5\nFT,3,35\n"
    assert get_rejected_lines(preview_content(content)) == [2, 3, 6, 7, 9, 10]


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("header_record", ["{0},20260105,\n", ""])
def test_records_of_a_large_file_are_set_aside(workspace, monkeypatch, codes, header_record):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 2000)
    content = "Record Type,Reference,Amount\n" + header_record + DETAILS * 400 + "{2},1200,14300.00\n"
    workspace.load_content(content.format(*codes))
    assert workspace.get_rows("count(*), sum(Amount)") == [(1200, 14300)]


@pytest.mark.parametrize(
    "content",
    [
        "Type,Name,Amount\nD,a,10\nD,b,20\nT,c,5\n",
        "Type,Name,Amount\nD,a,10\nD,b,20\nT,c,30\n",
        "Side,Count\nH,1\nT,2\nH,3\nT,3\n",
        "Grade,Students\nA,5\nB,7\nD,3\nF,3\n",
        "Grade,Students\nH,5\nD,7\nT,1\nD,3\nT,4\n",
        "Code,Name,Count\n01,North,10\n02,South,20\n03,East,7\n99,Unknown,3\n",
        "Code,Name,Count\n01,North,10\n02,South,20\n99,,4\n",
        "Store,Name,Count\n1,a,10\n2,b,20\n2,c,7\n9,d,3\n",
        "Rank,Name,Count\n1,a,\n2,b,20\n2,c,7\n",
        "Result,Team,Goals\nH,a,\nD,b,1\nD,c,2\n",
    ],
)
def test_codes_that_resemble_record_types_are_data(preview_content, content):
    assert len(get_rows(preview_content(content))) == content.count("\n") - 1
