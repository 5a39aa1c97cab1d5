"""The summary below an invoice's line items is set aside, and tax or shipping among ordinary rows is loaded."""

import pytest

from ingest_tests.support.sample_files import get_rejected_lines

ITEMS = "Item,Qty,Price,Amount\nWidget,2,10.00,20.00\nGadget,1,80.00,80.00\n"


@pytest.mark.parametrize("row_format", ["{},,,{}\n", ",,{},{}\n", ",{},,{}\n"])
@pytest.mark.parametrize(
    "summary",
    [
        "Subtotal=100.00;Tax=8.00;Total=108.00",
        "Subtotal:=100.00;VAT @ 20%=20.00;Total due:=120.00",
        "Sub-total=100.00;Discount (10%)=10.00;Shipping & Handling=5.00;Sales Tax=7.60;Grand Total=102.60",
        "Subtotal=100.00;Discount=-10.00;Subtotal less discount=90.00;Tax rate=10%;Tax=9.00;Total=99.00",
        "Subtotal=100.00;Tax=0.00;Total=100.00",
        "Subtotal=100.00;Tax=8.00;Total=108.00;Amount paid=50.00;Balance due=58.00",
        "Subtotal=100.00;Eco fee=2.00;GST=5.00;Total=107.00",
        "Net amount=100.00;VAT=20.00;Amount due=120.00",
        "Nettobetrag=100.00;zzgl. 19% MwSt.=19.00;Rechnungsbetrag=119.00",
        "Total=100.00;incl. VAT 19%=15.97",
    ],
)
def test_invoice_loads_only_its_line_items(preview_content, row_format, summary):
    content = ITEMS + "".join(row_format.format(*row.split("=")) for row in summary.split(";"))
    preview = preview_content(content)
    assert preview.error is None
    assert [(row["Item"], row["Qty"], row["Amount"]) for row in preview.rows] == [("Widget", 2, 20), ("Gadget", 1, 80)]


CASES = {
    "two columns": ("Item,Amount\na,20\nb,80\nSubtotal,100\nTax,8\nTotal,108\n", [4, 5, 6]),
    "free shipping": ("Item,Amount\na,100\nSubtotal,100\nShipping,Free\nCA Sales Tax 8%,8\nTotal,108\n", [3, 4, 5, 6]),
    "one item": ("Item,Qty,Price,Amount\na,2,50,100\n,,Subtotal,100\n,,Tax,8\n,,Total,108\n", [3, 4, 5]),
    "decimal commas": ("Pos;Betrag\na;20,50\nb;79,50\nZwischensumme;100,00\nMwSt;19,00\nSumme;119,00\n", [4, 5, 6]),
    "dates and a note": (
        "Date,Item,Amount\n2026-01-01,a,20\n2026-01-02,b,80\n\n"
        "Subtotal,,100\nTax,,8\nTotal,,108\n\nThank you for your order.\n",
        [5, 6, 7, 9],
    ),
    "shipping as an item": ("Item,Amount\na,95\nShipping,5\nSubtotal,100\nTax,8\nTotal,108\n", [4, 5, 6]),
    "no subtotal": (ITEMS + ",,Tax,8.00\n,,Total,108.00\n", [4, 5]),
    "several invoices": (
        "No,Item,Amount\nA,x,20\nA,y,80\nA,Subtotal,100\nA,Tax,8\nA,Total,108\nB,x,50\nB,Subtotal,50\nB,Tax,4\nB,Total,54\n",
        [4, 5, 6, 8, 9, 10],
    ),
    "sections": ("Item,Amount\na,20\nb,30\nSubtotal,50\nc,10\nd,5\nSubtotal,15\nTax,6.5\nTotal,71.5\n", [4, 7, 8, 9]),
    "a list of metrics": ("Metric,Value\nOrders,12\nSubtotal,100\nTax,8\nTotal,108\n", [5]),
    "tax as an expense": ("Category,Amount\nRent,900\nFood,300\nTax,100\nTotal,1300\n", [5]),
    "a group of expenses": (
        "Name,Amount\na,20\nb,80\nSubtotal,100\nShipping,5\nTax,8\nSubtotal,13\nTotal,113\n",
        [4, 7, 8],
    ),
    "items below a subtotal": ("Name,Amount\na,20\nb,80\nSubtotal,100\nRent,50\nTax,8\nTotal,158\n", [4, 7]),
    "dated transactions": (
        "Date,Payee,Amount\n2026-01-01,Shell,40\n2026-01-02,TOTAL,50\n2026-01-03,Tax,10\n2026-01-04,TOTAL,60\n",
        [],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_summary_rows_are_set_aside(preview_content, case):
    content, lines = CASES[case]
    assert sorted(get_rejected_lines(preview_content(content))) == lines


def test_total_rows_keep_loads_the_summary(preview_content):
    assert preview_content(CASES["two columns"][0], total_rows="keep").row_count == 5
