"""Reads XML records. Attributes and child elements become columns, and repeated children become JSON arrays."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, repeat
from typing import Any
from xml.etree.ElementTree import Element

import msgspec
import pyarrow as pa

from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.tables import ColumnPath, Layout, RawBatch, RawTable
from ingest_platform.formats.text import check_cell_lengths, normalize_column
from ingest_platform.formats.xml.events import ElementPath, get_local_name, iter_events
from ingest_platform.formats.xml.outline import Outline, RowSelector, build_outline, select_rows

SCHEMA_INSTANCE_PREFIX = "{http://www.w3.org/2001/XMLSchema-instance}"
_CELLS_PER_BATCH = 250_000
_CHARACTERS_PER_BATCH = 4 << 20

type _Cells = dict[ColumnPath, str]


def read_xml(file: InputFile) -> RawTable:
    if not file.read_head(_CHARACTERS_PER_BATCH).strip():
        return RawTable(file.name, Layout("xml"), (), iter(()))
    outline = build_outline(file)
    selector = select_rows(outline, file)
    layout = Layout("xml", rows_path=".".join(selector.path))
    return RawTable(file.name, layout, (), _read_batches(selector, outline, file))


def _read_batches(selector: RowSelector, outline: Outline, file: InputFile) -> Iterator[RawBatch]:
    flattener = _Flattener(outline, selector.path)
    rows = []
    paths: set[ColumnPath] = set()
    character_count = 0
    first_line = 1
    for element in _iter_row_elements(selector, file):
        row = flattener.flatten_row(element)
        rows.append(row)
        paths.update(row)
        character_count += sum(map(len, row.values()))
        if len(rows) * max(len(paths), 1) >= _CELLS_PER_BATCH or character_count >= _CHARACTERS_PER_BATCH:
            yield _build_batch(rows, first_line, flattener.array_paths, file)
            first_line += len(rows)
            rows = []
            paths = set()
            character_count = 0
    yield _build_batch(rows, first_line, flattener.array_paths, file)


def _iter_row_elements(selector: RowSelector, file: InputFile) -> Iterator[Element]:
    sibling_counts: Counter[ElementPath] = Counter()
    for is_start, path, element in iter_events(file, lambda path: path == selector.path):
        if is_start:
            sibling_counts[path] += 1
            # The next name of the selector's path is counted within each parent.
            if len(path) < len(selector.path) and path == selector.path[: len(path)]:
                sibling_counts[selector.path[: len(path) + 1]] = 0
        elif path == selector.path and all(sibling_counts[key] == index + 1 for key, index in selector.indices.items()):
            yield element


def _build_batch(rows: list[_Cells], first_line: int, array_paths: set[ColumnPath], file: InputFile) -> RawBatch:
    paths = dict.fromkeys(chain.from_iterable(rows))
    if len(paths) > file.limits.columns:
        raise file.limits.make_limit_error("columns", file.name)
    columns = {}
    for path in paths:
        if not any(file.settings.is_omitted(path[:length]) for length in range(1, len(path) + 1)):
            columns[path] = normalize_column(pa.array(list(map(dict.get, rows, repeat(path))), pa.string()))
            check_cell_lengths(columns[path], file)
    return RawBatch(columns, pa.arange(first_line, first_line + len(rows)), arrays=frozenset(array_paths))


class _Flattener:
    """Decides from the outline, not from one element, so that a path is an array in every row or in none."""

    def __init__(self, outline: Outline, row_path: ElementPath) -> None:
        self._outline = outline
        self._row_path = row_path
        self.array_paths: set[ColumnPath] = set()
        self._get_leaf_path = cache(self._find_leaf_path)

    def flatten_row(self, element: Element) -> _Cells:
        cells: _Cells = {}
        self._add_element(element, (), cells)
        return cells

    def _add_element(self, element: Element, path: ColumnPath, cells: _Cells) -> None:
        element_path = self._row_path + path
        stats = self._outline[element_path]
        if _has_mixed_content(element):
            cells[path or self._row_path[-1:]] = "".join(element.itertext())
        elif stats.has_text or not stats.has_fields:
            cells[path or self._row_path[-1:]] = element.text or ""
        if not stats.has_fields:
            return
        for name, value in self._iter_attributes(element, element_path):
            cells[(*path, name)] = value
        leaf_paths = [self._get_leaf_path(path, child.tag) for child in element]
        if all(leaf_paths):
            cells.update(zip(leaf_paths, [child.text or "" for child in element], strict=True))
            return
        for name, children in _group_children(element).items():
            child_path = (*path, name)
            if self._outline[(*element_path, name)].is_repeated:
                items = [self._convert_to_json(child, (*element_path, name)) for child in children]
                cells[child_path] = msgspec.json.encode(items).decode()
                self.array_paths.add(child_path)
            else:
                self._add_element(children[0], child_path, cells)

    def _find_leaf_path(self, parent_path: ColumnPath, tag: str) -> ColumnPath:
        """Return the column of a child that is never repeated and has only text, as most have, or else `()`."""
        path = (*parent_path, get_local_name(tag))
        stats = self._outline[self._row_path + path]
        return () if stats.has_fields or stats.is_repeated else path

    def _convert_to_json(self, element: Element, element_path: ElementPath) -> Any:
        """Return the text of `element` or, if it has fields, an object whose key `value` holds any text."""
        text = "".join(element.itertext()) if _has_mixed_content(element) else element.text or ""
        if not self._outline[element_path].has_fields:
            return text.strip() or None
        members: dict[str, Any] = dict(self._iter_attributes(element, element_path))
        for name, children in _group_children(element).items():
            child_path = (*element_path, name)
            items = [self._convert_to_json(child, child_path) for child in children]
            members[name] = items if self._outline[child_path].is_repeated else items[0]
        if text.strip():
            members["#text" if "value" in members else "value"] = text.strip()
        return members

    def _iter_attributes(self, element: Element, element_path: ElementPath) -> Iterator[tuple[str, str]]:
        """Yield names and values. A name that a child, the element or an earlier attribute has gets the prefix `@`."""
        if not element.keys():
            return
        stats = self._outline[element_path]
        used_names = set(stats.child_names)
        if stats.has_text:
            used_names.add(element_path[-1])
        for qualified_name, value in element.items():
            if qualified_name.startswith(SCHEMA_INSTANCE_PREFIX):
                continue
            name = get_local_name(qualified_name)
            while name in used_names:
                name = f"@{name}"
            used_names.add(name)
            yield name, value


def _has_mixed_content(element: Element) -> bool:
    """Return True if text follows a child, as in `a <b>bold</b> word`."""
    return bool("".join([child.tail or "" for child in element]).strip())


def _group_children(element: Element) -> dict[str, list[Element]]:
    groups: dict[str, list[Element]] = {}
    for child in element:
        groups.setdefault(get_local_name(child.tag), []).append(child)
    return groups
