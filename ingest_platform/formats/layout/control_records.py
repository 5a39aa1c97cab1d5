"""Finds the header and trailer records of a file whose first column is a record type, such as H, D and T."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.formats.layout.cells import VALUE_KINDS, Row, classify_cell, format_row
from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.layout.sums import is_close, parse_amounts
from ingest_platform.formats.tables import RejectedRow

_MIN_EVIDENCE_COUNT = 2
_RECORD_TYPE_NAME_PATTERN = r"(?i)rec(?:ord)?[ _-]?(?:type|id(?:entifier)?|code|indicator)|row[ _-]?type|satzart"


class _CodeScheme(NamedTuple):
    header_codes: frozenset[str]
    detail_pattern: str
    trailer_codes: frozenset[str]
    evidence_count: int
    """The evidence that the codes are by themselves. Digits are also ordinary category codes."""


_SCHEMES = (
    _CodeScheme(
        frozenset({"HDR", "HEAD", "HEADER"}),
        r"D\d?|DTL\d?|DET|DETAIL|DATA?|REC|ROW|TXN|TRN|LINE?",
        frozenset({"TRL", "TLR", "TRLR", "TRAILER", "FTR", "FOOTER", "EOF"}),
        2,
    ),
    _CodeScheme(frozenset({"H", "FH", "BH"}), r"D\d?", frozenset({"T", "F", "Z", "FT", "BT"}), 0),
    _CodeScheme(
        frozenset({"0", "00", "000", "1", "01", "001", "10"}), r"\d{1,3}", frozenset({"9", "09", "90", "99", "999"}), -1
    ),
)
_CONTROL_CODES = frozenset().union(*(scheme.header_codes | scheme.trailer_codes for scheme in _SCHEMES))


class ControlRecordFilter:
    """Must see every batch of one table, in order."""

    def __init__(self, header: Row, title_rows: Sequence[Row]) -> None:
        self._codes_above = {row[0].upper() for row in (*title_rows, header)}
        """A header record may have been read as a title, or may hold the column names."""
        self._header = header
        self._scheme: _CodeScheme | None = None
        """The scheme that an earlier batch has confirmed."""
        self._first_code = ""
        """The code of the table's first row, unless the second row repeats it."""
        self._row_count = 0

    def find_records(self, batch: GridBatch, is_first: bool, is_last: bool) -> list[RejectedRow]:
        self._row_count += len(batch)
        edge_codes = set()
        if is_first and len(batch) > 1 and _get_code(batch, 0) != _get_code(batch, 1):
            self._first_code = _get_code(batch, 0)
            edge_codes.add(self._first_code)
        if is_last:
            edge_codes.add(_get_code(batch, -1))
        if self._scheme is None and not edge_codes.isdisjoint(_CONTROL_CODES):
            schemes = (scheme for scheme in _SCHEMES if self._is_confirmed(scheme, batch, is_first, is_last))
            self._scheme = next(schemes, None)
        if self._scheme is None:
            return []
        records = []
        for line, row in batch.filter_rows(self._build_control_mask(self._scheme, batch)).iter_rows():
            if row[0].upper() in self._scheme.trailer_codes:
                records.append(RejectedRow("total", line, format_row(row), "a trailer record"))
            else:
                records.append(RejectedRow("header", line, format_row(row), "a header record"))
        return records

    def _is_confirmed(self, scheme: _CodeScheme, batch: GridBatch, is_first: bool, is_last: bool) -> bool:
        has_trailer = is_last and _get_code(batch, -1) in scheme.trailer_codes
        has_header = is_first and self._first_code in scheme.header_codes
        if not has_trailer and not has_header:
            return False
        control_mask = self._build_control_mask(scheme, batch)
        details = batch.drop_rows(control_mask)
        detail_codes = details.columns[0].unique().to_pylist()
        if not detail_codes or not all(re.fullmatch(scheme.detail_pattern, code or "", re.I) for code in detail_codes):
            return False
        if not has_trailer and (len(detail_codes) > 1 or (is_last and scheme.evidence_count <= 0)):
            return False
        if not _has_nested_records(scheme, batch, control_mask):
            return False
        evidence = [
            has_header or not self._codes_above.isdisjoint(scheme.header_codes),
            bool(re.fullmatch(_RECORD_TYPE_NAME_PATTERN, self._header[0])),
            has_header and self._has_other_layout(batch, 0, details),
        ]
        if has_trailer:
            record_count = control_mask.true_count
            trailer_evidence = [
                self._has_other_layout(batch, -1, details),
                _has_count(batch.get_row(-1), range(self._row_count - record_count, self._row_count + 2)),
                is_first and _has_sum(batch, details),
            ]
            evidence += trailer_evidence
            is_distinct = any(trailer_evidence)
        else:
            is_distinct = evidence[-1]
        # Numeric codes that no detail repeats, or that vary as in 01, 02, 03 and 99, are more likely to be categories.
        penalty = (len(detail_codes) > 1 or len(details) == 1) and scheme.evidence_count < 0
        is_enough = scheme.evidence_count + sum(evidence) - penalty >= _MIN_EVIDENCE_COUNT
        return is_enough and (is_distinct or (has_trailer and scheme.evidence_count >= 0))

    def _build_control_mask(self, scheme: _CodeScheme, batch: GridBatch) -> pa.BooleanArray:
        """A numeric header code counts only if the table starts with it, because details may also have `01`."""
        header_codes = {code for code in scheme.header_codes if not code.isdigit() or code == self._first_code}
        codes = scheme.trailer_codes | header_codes
        return pc.is_in(pc.ascii_upper(batch.columns[0]), pa.array(codes, pa.string()))

    def _has_other_layout(self, batch: GridBatch, index: int, details: GridBatch) -> bool:
        """Return True if the row at `index` has another width than `details`, or lacks a value that all have."""
        if batch.get_width(index) not in details.widths.unique().to_pylist():
            return True
        row = batch.get_row(index)
        detail = details.get_row(0)
        for column in range(1, len(row)):
            if details.columns[column].null_count:
                continue
            kind = classify_cell(row[column])
            detail_kind = classify_cell(detail[column])
            if kind != detail_kind and (kind in VALUE_KINDS or detail_kind in VALUE_KINDS):
                return True
        return False


def is_narrow_header_record(row: Row, next_row: Row) -> bool:
    """Return True if `row` is a header record with too few cells to name the columns of the detail `next_row`."""
    if not any(next_row[len(row) :]):
        return False
    return any(
        row[0].upper() in scheme.header_codes and re.fullmatch(scheme.detail_pattern, next_row[0], re.I)
        for scheme in _SCHEMES
    )


def _get_code(batch: GridBatch, index: int) -> str:
    return str(batch.columns[0][index].as_py() or "").upper()


def _has_nested_records(scheme: _CodeScheme, batch: GridBatch, control_mask: pa.BooleanArray) -> bool:
    """Return True if no detail directly follows a trailer or precedes a header, and no control code repeats."""
    trailer_mask = pc.is_in(pc.ascii_upper(batch.columns[0]), pa.array(scheme.trailer_codes, pa.string()))
    detail_mask = pc.invert(control_mask)
    header_mask = pc.and_not(control_mask, trailer_mask)
    follows_trailer = pc.and_(trailer_mask[:-1], detail_mask[1:])
    precedes_header = pc.and_(detail_mask[:-1], header_mask[1:])
    repeats_code = pc.and_(control_mask[1:], pc.equal(batch.columns[0][:-1], batch.columns[0][1:]))
    return not (follows_trailer.true_count or precedes_header.true_count or repeats_code.true_count)


def _has_count(trailer: Row, counts: Sequence[int]) -> bool:
    return any(cell.isdecimal() and cell.lstrip("0") in map(str, counts) for cell in trailer[1:])


def _has_sum(batch: GridBatch, details: GridBatch) -> bool:
    """Return True if a cell of the last row of `batch` is the sum of any column of several `details`."""
    cells = pa.array([cell or None for cell in batch.get_row(-1)[1:]], pa.string())
    values = list(filter(None, parse_amounts(cells, ".")[0].to_pylist()))
    for column in details.columns[1:]:
        if len(details) > 1 and classify_cell(column[0].as_py() or "") == "number":
            column_sum = pc.sum(parse_amounts(column, ".")[0]).as_py()
            if any(is_close(value, column_sum, len(details)) for value in values):
                return True
    return False
