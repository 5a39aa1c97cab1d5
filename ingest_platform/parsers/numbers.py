"""Parses a string column into exact numbers."""

import re
import unicodedata
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.parsers.base import ColumnParser, ParseResult
from ingest_platform.parsers.number_formats import MAX_DECIMAL_DIGITS, ParsedNumber, parse_number
from ingest_platform.parsers.physical_types import MAX_INT64_DIGITS, PhysicalType
from ingest_platform.parsers.shapes import ShapeIndex, build_string_array, is_blank, replace_selected

DECIMAL_SEPARATORS = (".", ",")

_NON_DIGIT_BYTES = bytes(set(range(256)) - set(b"0123456789"))
_FULL_WIDTH_DIGIT_PATTERN = re.compile("[０-９]")
_SEPARATOR_PATTERN = re.compile("[.,]9")
_EXPONENT_REGEX = r"[eE]\+?(?P<exponent>-?[0-9]+)"

type _ParsedShapes = list[ParsedNumber | None]
"""One item per entry of `ShapeIndex.shapes`; None if the shape is not a number."""


class NumberParser(ColumnParser):
    def __init__(self, cells: pa.StringArray, scope: str, allow_leading_zeros: bool = False) -> None:
        self._index, self._exponents = _split_exponents(_normalize_full_width_digits(ShapeIndex(cells)))
        self._allow_leading_zeros = allow_leading_zeros
        self._has_separator = [bool(_SEPARATOR_PATTERN.search(shape)) for shape in self._index.shapes]
        self.non_blank_mask = self._index.non_blank_mask
        self.scope = scope
        self.conventions = self._list_candidate_separators() or (".",)

    def parse_values(self, convention: str) -> ParseResult:
        numbers = [None if is_blank(shape) else parse_number(shape, convention) for shape in self._index.shapes]
        physical_type = PhysicalType("exact")
        scales = []
        for number, exponent in zip(numbers, self._exponents, strict=True):
            scale = 0
            if number:
                scale = len(number.fraction_digits) - exponent
                if number.unit == "%":
                    scale += 2
                shape_type = PhysicalType("exact", len(number.integer_digits) + exponent, scale)
                physical_type = physical_type.widen_type(shape_type)
            scales.append(scale)
        digits = self._extract_valid_digits(numbers, convention)
        values = self._build_values(digits, numbers, scales, physical_type)
        valid_mask = values.is_valid()
        dependent_mask = None
        if any(self._has_separator):
            dependent_mask = pc.and_(valid_mask, self._index.build_mask(self._has_separator))
        return ParseResult(values, physical_type, dependent_mask, self._build_unit_masks(values, valid_mask, numbers))

    def has_trailing_euro_sign(self) -> bool:
        return any(shape.rstrip(" -)").endswith(("€", "EUR")) for shape in self._index.shapes)

    def has_plain_integer(self) -> bool:
        """Return True if some number has no separator, as 640."""
        shapes = zip(self._index.shapes, self._has_separator, strict=True)
        return any(not has_separator and parse_number(shape, ".") for shape, has_separator in shapes)

    def has_trailing_zero(self) -> bool:
        """Return True if some value has three digits after a point, of which the last is zero, as 12.480."""
        return bool(pc.match_substring_regex(self._index.cells, r"\.[0-9]{2}0([^0-9]|$)").true_count)

    def _list_candidate_separators(self) -> tuple[str, ...]:
        shapes = list(compress(self._index.shapes, self._has_separator))
        return tuple(
            separator for separator in DECIMAL_SEPARATORS if any(parse_number(shape, separator) for shape in shapes)
        )

    def _extract_valid_digits(self, numbers: _ParsedShapes, decimal_separator: str) -> pa.StringArray:
        """Return the digits of each cell, or NULL if it is not a number or has a leading zero that is not allowed."""
        index = self._index
        digits = _extract_digits(index)
        valid_mask = index.build_mask([number is not None for number in numbers])
        grouping_separator = "," if decimal_separator == "." else "."
        forbids_leading_zero = [
            number is not None
            and len(number.integer_digits) > 1
            and (not self._allow_leading_zeros or grouping_separator in shape)
            for shape, number in zip(index.shapes, numbers, strict=True)
        ]
        if any(forbids_leading_zero):
            leading_zero_mask = pc.starts_with(digits, "0")
            if leading_zero_mask.true_count:
                valid_mask = pc.and_not(valid_mask, pc.and_(leading_zero_mask, index.build_mask(forbids_leading_zero)))
        if not valid_mask.false_count:
            return digits
        # Use the mask's data buffer as the validity bitmap, which avoids copying the strings.
        return pa.Array.from_buffers(pa.string(), len(digits), [valid_mask.buffers()[1], *digits.buffers()[1:]])

    def _build_values(
        self, digits: pa.StringArray, numbers: _ParsedShapes, scales: list[int], physical_type: PhysicalType
    ) -> pa.Array:
        """Treat `digits` as unscaled integers, apply the signs, and rescale from `scales` to `physical_type.scale`."""
        signs = ["-" if number and number.is_negative else "" for number in numbers]
        if physical_type.kind == "double":
            values = self._add_affixes(signs, digits, [f"e{-scale}" for scale in scales]).cast(pa.float64())
            underflow_mask = pc.and_(pc.equal(values, 0), pc.not_equal(pc.ascii_ltrim(digits, "0"), ""))
            return pc.if_else(pc.or_(underflow_mask, pc.is_inf(values)), None, values)
        paddings = [
            "0" * (physical_type.scale - scale) if number else "" for number, scale in zip(numbers, scales, strict=True)
        ]
        if physical_type.digits + physical_type.scale > MAX_INT64_DIGITS:
            unscaled = self._add_affixes(signs, digits, paddings).cast(pa.decimal128(MAX_DECIMAL_DIGITS, 0))
            return unscaled.view(physical_type.arrow)
        unscaled = digits.cast(pa.int64())
        factors = [int(f"{sign}1{padding}") for sign, padding in zip(signs, paddings, strict=True)]
        if set(factors) != {1}:
            unscaled = pc.multiply(unscaled, self._index.broadcast_values(factors, pa.int64()))
        return unscaled.view(physical_type.arrow)

    def _add_affixes(self, prefixes: list[str], digits: pa.StringArray, suffixes: list[str]) -> pa.StringArray:
        """Concatenate each cell of `digits` with the prefix and the suffix of its shape."""
        cell_prefixes = self._index.broadcast_values(prefixes, pa.string())
        cell_suffixes = self._index.broadcast_values(suffixes, pa.string())
        return pc.binary_join_element_wise(cell_prefixes, digits, cell_suffixes, "")

    def _build_unit_masks(
        self, values: pa.Array, valid_mask: pa.BooleanArray, numbers: _ParsedShapes
    ) -> dict[str, pa.BooleanArray]:
        masks = {}
        for unit in dict.fromkeys(number.unit for number in numbers if number):
            # Flagging invalid shapes too keeps the mask constant, and so cached, in a column with one unit.
            shape_flags = [number is None or number.unit == unit for number in numbers]
            masks[unit] = pc.and_(valid_mask, self._index.build_mask(shape_flags))
        if "" in masks:
            # A zero without a unit is compatible with every unit.
            if pa.types.is_decimal64(values.type):
                # Arrow compares decimals much more slowly than their unscaled integers.
                values = values.view(pa.int64())
            masks[""] = pc.and_kleene(masks[""], pc.not_equal(values, pa.scalar(0, values.type)))
        return masks


def _normalize_full_width_digits(index: ShapeIndex) -> ShapeIndex:
    is_full_width = [not shape.isascii() and bool(_FULL_WIDTH_DIGIT_PATTERN.search(shape)) for shape in index.shapes]
    if not any(is_full_width):
        return index
    mask = index.build_mask(is_full_width)
    return ShapeIndex(replace_selected(index.cells, mask, lambda text: unicodedata.normalize("NFKC", text)))


def _split_exponents(index: ShapeIndex) -> tuple[ShapeIndex, list[int]]:
    """Return an index of the mantissas with one entry per (shape, exponent), and the exponent of each entry."""
    numbers = (parse_number(shape, ".") or parse_number(shape, ",") for shape in index.shapes)
    has_exponent = [bool(number and number.exponent) for number in numbers]
    if not any(has_exponent):
        return index, [0] * len(has_exponent)
    mask = index.build_mask(has_exponent)
    cells = index.cells.filter(mask)
    exponents = pc.extract_regex(cells, _EXPONENT_REGEX).field("exponent").cast(pa.int64())
    mantissas = pc.replace_substring_regex(cells, _EXPONENT_REGEX, "")
    mantissa_index = ShapeIndex(pc.replace_with_mask(index.cells, mask, mantissas))
    cell_exponents = pc.replace_with_mask(pa.repeat(0, len(mask)), mask, exponents)
    return mantissa_index, mantissa_index.split_shapes(cell_exponents)


def _extract_digits(index: ShapeIndex) -> pa.StringArray:
    content = index.content if index.has_only_digits else index.content.translate(None, _NON_DIGIT_BYTES)
    offsets = index.offsets
    if len(content) < len(index.content):
        digit_counts = index.broadcast_values([shape.count("9") for shape in index.shapes], pa.int32())
        offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(digit_counts)])
    return build_string_array(content, offsets)
