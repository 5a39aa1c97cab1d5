"""Parses a block of rows of an XLSX sheet into arrays with one item per cell.

`scan_cells` is vectorised, and covers the markup that common writers produce. `parse_cells` covers all valid markup.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.formats.excel.xml_blocks import TagIndex, get_parent_indices, get_rich_text
from ingest_platform.formats.layout.column_letters import parse_column_letters

_DIGITS = "0123456789"
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_ATTRIBUTE_PATTERN = re.compile(r"""(?<![\w:])([st])\s*=\s*["'](\w*)""")
_REFERENCE_PATTERN = re.compile("([A-Z]{1,3})([0-9]+)")


class CellType(NamedTuple):
    data_type: str
    """The `t` attribute."""
    style_index: int


class RawCells(NamedTuple):
    lines: pa.Int32Array
    columns: pa.Int32Array
    values: pa.StringArray
    """NULL if the cell has no value element."""
    types: list[CellType]
    type_indices: pa.Int32Array
    formula_mask: pa.BooleanArray
    last_line: int

    def build_type_mask(self, data_type: str) -> pa.BooleanArray:
        return pa.array([cell_type.data_type == data_type for cell_type in self.types]).take(self.type_indices)


def scan_cells(block: bytes, prefix: str) -> RawCells | None:
    """Return None if `block` has rich text, comments, or rows or cells whose first attribute is not `r`."""
    tags = TagIndex(block, prefix)
    # The prefix is trimmed as a set of characters below, which must not remove the attribute names `s` and `t`.
    if not tags.has_only_initials("rcfvit") or not set(prefix).isdisjoint("st"):
        return None
    row_mask = tags.build_mask("r")
    cell_mask = tags.build_mask("c")
    row_numbers = pc.extract_regex(tags.get_tokens(row_mask), f'^<{re.escape(prefix)}row r="(?P<line>[0-9]+)"')
    cell_tags = tags.get_tokens(cell_mask)
    cell_start = f'<{prefix}c r="'
    if row_numbers.null_count or not len(cell_tags) or pc.starts_with(cell_tags, cell_start).false_count:
        return None
    row_lines = row_numbers.field("line").cast(pa.int32())

    # Three bytes contain the column letters, and the rest of the tag has few distinct values.
    references = pc.binary_slice(cell_tags.view(pa.binary()), len(cell_start), len(cell_start) + 3).view(pa.string())
    letters = pc.ascii_rtrim(references, _DIGITS + '"').dictionary_encode()
    column_indices = [parse_column_letters(text.upper()) for text in letters.dictionary.to_pylist()]
    attributes = pc.ascii_ltrim(cell_tags, cell_start + _LETTERS + _DIGITS).dictionary_encode()

    formula_mask = pa.repeat(False, len(cell_tags))
    formula_tag_mask = tags.build_mask("f")
    if formula_tag_mask.true_count:
        formula_indices = get_parent_indices(cell_mask, formula_tag_mask)
        formula_mask = pc.inverse_permutation(formula_indices, max_index=len(cell_tags) - 1).is_valid()
    return RawCells(
        row_lines.take(get_parent_indices(row_mask, cell_mask)),
        pa.array(column_indices, pa.int32()).take(letters.indices),
        tags.get_child_texts(cell_mask, pc.or_(tags.build_mask("v"), tags.build_mask("t"))),
        [_build_cell_type(dict(_ATTRIBUTE_PATTERN.findall(text))) for text in attributes.dictionary.to_pylist()],
        attributes.indices,
        formula_mask,
        row_lines[-1].as_py(),
    )


def parse_cells(rows: Iterable[Element], line: int) -> RawCells:
    """`line` is the number of the row before `rows`. A row or a cell without `r` follows the previous one."""
    lines = []
    columns = []
    values = []
    index_by_type: dict[CellType, int] = {}
    type_indices = []
    formula_flags = []
    for row in rows:
        line = int(row.get("r") or line + 1)
        column = -1
        for cell in row.iterfind("{*}c"):
            reference = _REFERENCE_PATTERN.fullmatch(cell.get("r", "").upper())
            column = parse_column_letters(reference[1]) if reference else column + 1
            inline_string = cell.find("{*}is")
            lines.append(int(reference[2]) if reference else line)
            columns.append(column)
            values.append(cell.findtext("{*}v") if inline_string is None else get_rich_text(inline_string))
            type_indices.append(index_by_type.setdefault(_build_cell_type(cell.attrib), len(index_by_type)))
            formula_flags.append(cell.find("{*}f") is not None)
    return RawCells(
        pa.array(lines, pa.int32()),
        pa.array(columns, pa.int32()),
        pa.array(values, pa.string()),
        list(index_by_type),
        pa.array(type_indices, pa.int32()),
        pa.array(formula_flags, pa.bool_()),
        line,
    )


def _build_cell_type(attributes: dict[str, str]) -> CellType:
    return CellType(attributes.get("t", "n"), int(attributes.get("s") or 0))
