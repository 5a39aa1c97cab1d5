"""Reads the sheets of an XLSX workbook into Arrow, converting blocks of rows in parallel."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.concurrency import map_ordered
from ingest_platform.formats.excel.cells import CellGroup, convert_numbers, convert_strings
from ingest_platform.formats.excel.number_formats import NumberFormat
from ingest_platform.formats.excel.workbook import CellBlock, MergedRange, Sheet, Workbook, select_groups
from ingest_platform.formats.excel.xlsx_cells import RawCells, parse_cells, scan_cells
from ingest_platform.formats.excel.xlsx_package import XlsxPackage
from ingest_platform.formats.excel.xml_blocks import ElementStream, decode_excel_escapes
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.column_letters import parse_column_letters

_MERGED_RANGE_PATTERN = re.compile(rb"""mergeCell\s+ref\s*=\s*["']([A-Z]{1,3})([0-9]+):[A-Z]+([0-9]+)""")
_NUMBER_REGEX = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


class _ConvertedBlock(NamedTuple):
    groups: CellBlock
    last_line: int
    zero_formulas: CellGroup | None
    """If the workbook needs calculation, the formulas whose cached value is 0. They are not in `groups`."""
    has_calculated_formulas: bool


class XlsxWorkbook(Workbook):
    def __init__(self, package: XlsxPackage, file: InputFile) -> None:
        self._package = package
        self._file = file
        self._shared_strings = package.shared_strings
        self._shared_string_sizes = pc.binary_length(self._shared_strings)
        self.sheet_names = list(package.sheets)
        self.visible_sheet_names = [
            name for name, entry in package.sheets.items() if entry.is_worksheet and entry.is_visible
        ]

    def load_sheet(self, name: str, head_only: bool = False) -> Sheet:
        entry = self._package.sheets[name]
        if not entry.is_worksheet:
            return Sheet(name)
        blocks = []
        byte_count = 0
        with self._package.open_part(entry.part_name) as stream:
            rows = ElementStream(stream, "sheetData", "row")
            for block in self._convert_blocks(rows, head_only):
                blocks.append(block)
                byte_count += sum(group.values.nbytes for group in block.groups)
                self._check_size(byte_count)
                if head_only and select_groups(block.groups):
                    break
        # XlsxWriter stores 0 for every formula. If any formula has another value, the zeros are results too.
        is_calculated = any(block.has_calculated_formulas for block in blocks)
        sheet = Sheet(name)
        for block in blocks:
            sheet.blocks.append(block.groups)
            if block.zero_formulas and is_calculated:
                block.groups.append(replace(block.zero_formulas, kind="number"))
            elif block.zero_formulas:
                block.groups.append(replace(block.zero_formulas, kind="uncalculated"))
        for letters, first_line, last_line in _MERGED_RANGE_PATTERN.findall(rows.tail):
            column = parse_column_letters(letters.decode())
            sheet.merged_ranges.append(MergedRange(column, int(first_line), int(last_line)))
        return sheet

    def _convert_blocks(self, rows: ElementStream, is_sequential: bool) -> Iterator[_ConvertedBlock]:
        scan_block = partial(self._scan_block, rows.prefix)
        last_line = 0
        for result in (map if is_sequential else map_ordered)(scan_block, rows.iter_blocks()):
            if isinstance(result, bytes):
                result = self._convert_cells(parse_cells(rows.parse_items(result), last_line))
            last_line = result.last_line
            yield result

    def _scan_block(self, prefix: str, block: bytes) -> _ConvertedBlock | bytes:
        """Return `block` itself if it needs the XML parser, which depends on the previous block."""
        cells = scan_cells(block, prefix)
        return self._convert_cells(cells) if cells else block

    def _convert_cells(self, raw: RawCells) -> _ConvertedBlock:
        cells = CellGroup(raw.lines, raw.columns, raw.values)
        has_value_mask = pc.greater(pc.binary_length(raw.values), 0).fill_null(False)
        groups = []
        zero_formulas = None
        has_calculated_formulas = False
        if raw.formula_mask.true_count:
            # The empty string is a valid result of a formula of the type `str`.
            has_result_mask = pc.or_(has_value_mask, pc.and_(raw.build_type_mask("str"), raw.values.is_valid()))
            uncalculated = cells.filter_cells(pc.and_not(raw.formula_mask, has_result_mask))
            groups.append(replace(uncalculated, kind="uncalculated"))
            if self._package.needs_calculation:
                zero_mask = pc.and_(raw.formula_mask, pc.equal(raw.values, "0").fill_null(False))
                zero_mask = pc.and_(zero_mask, raw.build_type_mask("n"))
                zero_formulas = cells.filter_cells(zero_mask)
                has_value_mask = pc.and_not(has_value_mask, zero_mask)
                has_calculated_formulas = bool(pc.and_(raw.formula_mask, has_value_mask).true_count)

        # Many styles differ only in fonts and borders, and are converted together.
        index_by_key: dict[tuple[str, NumberFormat], int] = {}
        key_indices = []
        for data_type, style_index in raw.types:
            number_format = self._package.number_formats.get(style_index) if data_type == "n" else None
            key_indices.append(index_by_key.setdefault((data_type, number_format or NumberFormat()), len(index_by_key)))
        cell_keys = pa.array(key_indices, pa.int32()).take(raw.type_indices)
        for (data_type, number_format), key_index in index_by_key.items():
            mask = pc.and_(pc.equal(cell_keys, pa.scalar(key_index, pa.int32())), has_value_mask)
            if mask.true_count:
                group = replace(cells.filter_cells(mask), number_format=number_format)
                groups.extend(self._convert_group(group, data_type))
        return _ConvertedBlock(groups, raw.last_line, zero_formulas, has_calculated_formulas)

    def _convert_group(self, cells: CellGroup, data_type: str) -> Iterator[CellGroup]:
        match data_type:
            case "n":
                yield from self._convert_number_cells(cells)
            case "s":
                indices = pc.ascii_trim_whitespace(cells.values).cast(pa.int32())
                self._check_size(pc.sum(self._shared_string_sizes.take(indices)).as_py() or 0)
                cells = replace(cells, values=self._shared_strings.take(indices))
                yield cells.filter_cells(cells.values.is_valid())
            case "b":
                is_false = pc.is_in(cells.values, pa.array(["0", "false"]))
                yield replace(cells, values=pc.invert(is_false).cast(pa.string()))
            case "e":
                yield replace(cells, kind="error")
            case "d":
                texts = pc.replace_substring_regex(cells.values, r"^([0-9-]+)T([0-9:.]+)$", r"\1 \2")
                yield replace(cells, kind="date", values=texts)
            case _:
                yield convert_strings(replace(cells, values=decode_excel_escapes(cells.values)))

    def _convert_number_cells(self, cells: CellGroup) -> Iterator[CellGroup]:
        try:
            numbers = cells.values.cast(pa.float64())
        except pa.ArrowInvalid:
            # Some writers omit the type of a text cell.
            cells = convert_strings(cells)
            cells, texts = cells.split_cells(pc.match_substring_regex(cells.values, _NUMBER_REGEX))
            yield texts
            numbers = cells.values.cast(pa.float64())
        yield from convert_numbers(replace(cells, values=numbers), self._package.is_1904)

    def _check_size(self, byte_count: int) -> None:
        """Shared strings can expand a sheet far beyond the size of its XML."""
        if byte_count > self._file.limits.workbook_size:
            raise self._file.limits.make_limit_error("workbook_size", self._file.name)
