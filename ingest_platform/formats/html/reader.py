"""Selects the table of an HTML page. The page is parsed once, and its rows are kept in a temporary file."""

import email
from collections.abc import Iterator
from email.message import Message
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import msgspec

from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix
from ingest_platform.formats.excel.reader import add_sheet_column
from ingest_platform.formats.excel.sheets import is_sheet_pattern
from ingest_platform.formats.html.parser import HtmlTable, TableParser
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.row_grid import GridRow, read_grid
from ingest_platform.formats.signatures import is_mhtml
from ingest_platform.formats.tables import Layout, RawTable
from ingest_platform.formats.text import make_decode_error
from ingest_platform.names import format_count

_CHUNK_LENGTH = 1 << 18
_MAX_LISTED_TABLES = 10
_ROW_DECODER = msgspec.json.Decoder(tuple[int, list[str]])


def read_html(file: InputFile) -> Iterator[RawTable]:
    parser = TableParser(file)
    chunks = _read_mhtml_chunks(file) if is_mhtml(file) else _read_chunks(file)
    encoded_rows = (msgspec.json.encode(row) + b"\n" for row in parser.parse_rows(chunks))
    with file.replace_content(encoded_rows) as rows_file:
        if parser.has_password_field or not parser.tables:
            problem = "is a login page" if parser.has_password_field else "has no table, and may be an error page"
            raise file.make_unsupported_error(f"the web page {problem}.", "Download or export the report again.")
        tables = sorted(parser.tables, key=lambda table: table.number)
        for table in _select_tables(tables, file):
            layout = Layout("html", sheet=(table.name or str(table.number)) if file.settings.sheet else None)
            if len(tables) > 1 and not file.settings.sheet:
                layout.notes.append(f"Table {table.number} of the page was read. Set `sheet` to select another.")
            raw_table = read_grid(partial(_iter_rows, rows_file.path, table.number), file, layout)
            if layout.sheet and is_sheet_pattern(file.settings.sheet):
                raw_table = add_sheet_column(raw_table, layout.sheet)
            yield raw_table


def _select_tables(tables: list[HtmlTable], file: InputFile) -> list[HtmlTable]:
    """Return the tables whose number or `id` matches `sheet` or, if that is not set, the only one with data."""
    if pattern := file.settings.sheet:
        if matches := [table for table in tables if pattern == str(table.number) or fnmatchcase(table.name, pattern)]:
            return matches
        cause = f"`sheet` is {pattern!r}, and no table has that number or id."
    else:
        candidates = [table for table in tables if table.wide_row_count > 1] or tables
        if len(candidates) == 1:
            return candidates
        cause = f"the page has {len(candidates)} tables."
        tables = candidates
    descriptions = {table.number: _describe_table(table, file) for table in tables[:_MAX_LISTED_TABLES]}
    remedy = f"Set `sheet` to one of: {'; '.join(descriptions.values())}."
    fixes = [Fix(f"Read table {text}", {"sheet": str(number)}) for number, text in descriptions.items()]
    raise DeliveryRejectedError(Code.AMBIGUOUS_LAYOUT, cause, file.name, remedy, fixes)


def _describe_table(table: HtmlTable, file: InputFile) -> str:
    first_row = file.format_excerpt(", ".join(filter(None, table.first_row)).encode(), 60)
    rows = format_count(table.filled_row_count, "row")
    return f'"{table.name or table.number}" ({rows}, starting with {first_row})'


def _iter_rows(path: Path, table_number: int) -> Iterator[GridRow]:
    with path.open("rb") as stream:
        for number, cells in map(_ROW_DECODER.decode, stream):
            if number == table_number:
                yield GridRow(cells)


def _read_chunks(file: InputFile) -> Iterator[str]:
    try:
        with file.path.open(encoding="utf-8-sig") as stream:
            while chunk := stream.read(_CHUNK_LENGTH):
                yield chunk
    except UnicodeDecodeError:
        raise make_decode_error(file) from None


def _read_mhtml_chunks(file: InputFile) -> Iterator[str]:
    """Yield the text of all HTML parts; Excel writes one for each sheet. The archive is held in memory."""
    size = file.path.stat().st_size
    if size > file.limits.workbook_size:
        raise file.limits.make_limit_error("workbook_size", file.name)
    for part in email.message_from_bytes(file.read_head(size)).walk():
        if part.get_content_type() == "text/html":
            text = _decode_part(part, file)
            for start in range(0, len(text), _CHUNK_LENGTH):
                yield text[start : start + _CHUNK_LENGTH]


def _decode_part(part: Message, file: InputFile) -> str:
    """Decode `part`. One without a transfer encoding has been transcoded to UTF-8 with the rest of `file`."""
    charset = "utf-8"
    if str(part.get("Content-Transfer-Encoding")).strip().lower() in ("base64", "quoted-printable"):
        charset = file.settings.encoding or part.get_content_charset("utf-8")
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    try:
        return content.decode(charset)
    except UnicodeError, LookupError, ValueError:
        cause = f"the page in the MHTML file cannot be decoded as {charset}."
        raise file.make_encoding_error(cause, "Set `encoding` to the page's encoding, such as cp1252.") from None
