"""XML records and SpreadsheetML workbooks."""

from datetime import date
from decimal import Decimal

import pytest

from ingest_tests.support.sample_files import build_zip, get_rows

REPORT = '<report><rows><row k="Süd"><spend>1.5</spend></row><row k="b"><spend>2</spend></row></rows></report>'
REPORT_ROWS = [("Süd", Decimal("1.5")), ("b", 2)]
WORKBOOK = """<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Worksheet ss:Name="Hidden"><Table><Row><Cell><Data ss:Type="String">x</Data></Cell></Row></Table>
<WorksheetOptions xmlns="urn:schemas-microsoft-com:office:excel"><Visible>SheetHidden</Visible></WorksheetOptions>
</Worksheet><Worksheet ss:Name="Data"><Table>
<Row ss:Index="2"><Cell><Data ss:Type="String">shop</Data></Cell><Cell><Data ss:Type="String">day</Data></Cell>
<Cell><Data ss:Type="String">spend</Data></Cell></Row>
<Row><Cell ss:MergeDown="1"><Data ss:Type="String">a</Data></Cell>
<Cell><Data ss:Type="DateTime">2026-01-13T00:00:00.000</Data></Cell>
<Cell><Data ss:Type="Number">1.2339999999999999</Data></Cell></Row>
<Row><Cell ss:Index="3"><Data ss:Type="Number">7</Data></Cell></Row>
</Table></Worksheet></Workbook>"""


@pytest.mark.parametrize(
    "content",
    [
        REPORT,
        f'\ufeff\n<?xml version="1.0" encoding="utf-16"?>{REPORT}',
        f'<?xml version="1.0" encoding="UTF-16"?>{REPORT}'.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{REPORT}'.encode("latin-1"),
        f'<!DOCTYPE report SYSTEM "report.dtd">{REPORT}',
        REPORT.replace("<report>", '<report xmlns="urn:example">'),
        build_zip({"report.xml": REPORT, "logo.png": "x"}),
    ],
    ids=range(7),
)
def test_rows_are_found_in_any_saved_form(preview_content, content):
    assert get_rows(preview_content(content)) == REPORT_ROWS


@pytest.mark.parametrize("rows_path", ["report.rows.row", "rows.row", "report.rows", "report.rows.row.*"])
def test_rows_path_names_the_row_or_its_container(preview_content, rows_path):
    assert get_rows(preview_content(REPORT, rows_path=rows_path)) == REPORT_ROWS


def test_several_lists_need_rows_path(preview_content):
    content = '<r><t><row n="1"/><row n="2"/></t><u><row n="3"/></u><u><row n="4"/><row n="5"/></u></r>'
    assert preview_content(content).error.code == "INVALID_JSON_ROWS"
    assert get_rows(preview_content(content, rows_path="r.u.*.row")) == [(3,), (4,), (5,)]
    assert get_rows(preview_content(content, rows_path="r.u.-1.row")) == [(4,), (5,)]
    assert get_rows(preview_content(content, rows_path="r.u.row.0")) == [(3,), (4,)]
    assert preview_content(content, rows_path="r.t.line").error.code == "INVALID_JSON_ROWS"


def test_nested_and_repeated_elements_keep_every_value(preview_content):
    content = """<orders><order n="1"><n>2</n><price unit="kg">5</price><tag>a</tag><tag>b</tag></order>
    <order n="3"><tag>c</tag><note>x <b>y</b> &amp; z</note></order></orders>"""
    assert get_rows(preview_content(content)) == [
        (1, 2, 5, "kg", '["a","b"]', None, None),
        (3, None, None, None, '["c"]', "x y & z", "y"),
    ]


def test_single_record_is_not_replaced_by_its_children(preview_content):
    content = "<orders><order><n>1</n><line a='1'/><line a='2'/></order></orders>"
    assert preview_content(content).rows == [{"n": 1, "line": '[{"a":"1"},{"a":"2"}]'}]


@pytest.mark.parametrize(
    "content",
    [
        f'<!DOCTYPE report [<!ENTITY e "x">]>{REPORT.replace("1.5", "&e;")}',
        f'<!DOCTYPE report [<!ENTITY e SYSTEM "value.txt">]>{REPORT.replace("1.5", "&e;")}',
        f'<!DOCTYPE report SYSTEM "report.dtd">{REPORT.replace("1.5", "&e;")}',
        REPORT.removesuffix("</report>"),
        "<response><error><code>403</code><message>Denied</message></error></response>",
    ],
    ids=["internal entity", "external entity", "undeclared entity", "truncated", "error response"],
)
def test_invalid_document_is_refused(preview_content, content):
    assert preview_content(content).error.code == "UNSUPPORTED_FORMAT"


def test_markup_beside_a_data_file_is_skipped(preview_content):
    content = build_zip({"report.csv": "k,n\na,1\n", "metadata.xml": REPORT})
    assert get_rows(preview_content(content)) == [("a", 1)]
    assert get_rows(preview_content(build_zip({"a.xml": REPORT, "b.html": "<p>"}), format="xml")) == REPORT_ROWS


def test_spreadsheet_xml_loads_like_a_workbook(workspace):
    workspace.load_content(WORKBOOK, "report.xls")
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows("_line, shop, day, spend") == [
        (3, "a", date(2026, 1, 13), Decimal("1.234")),
        (4, "a", None, 7),
    ]


def test_spreadsheet_xml_applies_number_formats_and_sheet_pattern(preview_content):
    styles = '<Styles><Style ss:ID="s"><NumberFormat ss:Format="00000"/></Style></Styles>'
    content = WORKBOOK.replace("<Worksheet ", f"{styles}<Worksheet ", 1)
    content = content.replace('Index="3"', 'Index="2" ss:StyleID="s"')
    rows = preview_content(content, sheet="*").rows
    assert rows[1] == {"shop": "a", "day": "00007", "spend": None, "_sheet": "Data"}


@pytest.mark.parametrize("settings", [{}, {"rows_path": "report.rows.row"}])
def test_fetched_document_may_have_no_rows(workspace, start_server, settings):
    bodies = iter([REPORT, '<report status="done"><rows/></report>'])
    url = start_server(lambda request: next(bodies)).url
    workspace.write_source(kind="url", url=f"{url}?day=$date", format="xml", backfill_days=2, **settings)
    workspace.run_command("sync")
    assert workspace.get_rows("k, spend") == REPORT_ROWS


def test_single_sibling_with_the_same_children_is_another_list(preview_content):
    content = "<r><meta><g>1</g></meta><sale><k>1</k></sale><sale><k>2</k></sale><{0}><k>3</k></{0}></r>"
    assert preview_content(content.format("refund")).error.code == "INVALID_JSON_ROWS"
    assert preview_content(content.format("consumer")).error.code == "INVALID_JSON_ROWS"
    assert get_rows(preview_content(content.format("refund"), rows_path="r.sale")) == [(1,), (2,)]
    assert get_rows(preview_content(content.format("totals"))) == [(1,), (2,)]
