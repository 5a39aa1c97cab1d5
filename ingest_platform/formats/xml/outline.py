"""The first pass over an XML document: records its structure, and selects the elements that are rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.paths import ROOT_PATH, WILDCARD, parse_index
from ingest_platform.formats.xml.events import ElementPath, iter_events

_MAX_PATHS_PER_COLUMN = 4
_MAX_LISTED_PATHS = 10
_ERROR_NAME = re.compile(r"errors?|errorresponse|fault|exception", re.IGNORECASE)
_SUMMARY_NAME = re.compile(r"total|summar|(?:sums?|summe)$|aggregate|average|header|footer", re.IGNORECASE)
_ROW_NAMES = ("row", "record", "item", "entry")
_LIST_NAMES = ("rows", "records", "items", "entries", "results")


@dataclass
class PathStats:
    """Describes all elements that have one path."""

    count: int = 0
    max_sibling_count: int = 0
    has_attributes: bool = False
    has_text: bool = False
    child_names: dict[str, None] = field(default_factory=dict)
    """An ordered set."""

    @property
    def is_repeated(self) -> bool:
        return self.max_sibling_count > 1

    @property
    def has_fields(self) -> bool:
        return self.has_attributes or bool(self.child_names)


type Outline = dict[ElementPath, PathStats]


class RowSelector(NamedTuple):
    path: ElementPath
    """Empty if the document has no rows."""
    indices: dict[ElementPath, int]
    """For a prefix of `path`, the only 0-based index among its siblings that is read."""


def build_outline(file: InputFile) -> Outline:
    outline: defaultdict[ElementPath, PathStats] = defaultdict(PathStats)
    sibling_counts: list[dict[str, int]] = [{}]
    for is_start, path, element in iter_events(file):
        stats = outline[path]
        if is_start:
            counts = sibling_counts[-1]
            count = counts[path[-1]] = counts.get(path[-1], 0) + 1
            stats.max_sibling_count = max(stats.max_sibling_count, count)
            sibling_counts.append({})
            if len(outline) > _MAX_PATHS_PER_COLUMN * file.limits.columns:
                raise file.limits.make_limit_error("columns", file.name)
            continue
        stats.count += 1
        if child_counts := sibling_counts.pop():
            stats.child_names.update(dict.fromkeys(child_counts))
        stats.has_attributes = stats.has_attributes or bool(element.keys())
        stats.has_text = stats.has_text or bool((element.text or "").strip())
    return dict(outline)


def select_rows(outline: Outline, file: InputFile) -> RowSelector:
    """Return the elements that `rows_path` names or, if it is not set, the only list of records in the document."""
    root_path = next(iter(outline))
    if file.settings.rows_path == ROOT_PATH:
        return RowSelector(root_path, {})
    if _ERROR_NAME.fullmatch(root_path[0]) and not (file.settings.rows_path or "").startswith(root_path[0]):
        raise _make_no_rows_error(root_path, file)
    if file.settings.rows_path:
        return _resolve_rows_path(file.settings.rows_path, outline, file)
    paths = list(_iter_record_paths(root_path, outline)) or _find_single_record(root_path, outline)
    if not paths and _is_empty_list(outline):
        return RowSelector((), {})
    if len(paths) > 1 or (paths and _has_sibling_record(paths[0], outline)):
        raise _make_rows_error("the document has several lists of elements.", outline, file)
    if not paths or any(map(_ERROR_NAME.fullmatch, paths[0])):
        raise _make_no_rows_error(root_path, file)
    stats = outline[paths[0]]
    if paths[0][-1].lower() in _LIST_NAMES and stats.count == 1 and not stats.child_names and not stats.has_text:
        # The attributes of an empty list, as in `<rows total="0"/>`, are not a record.
        return RowSelector((*paths[0], _ROW_NAMES[0]), {})
    return RowSelector(paths[0], {})


def _has_sibling_record(row_path: ElementPath, outline: Outline) -> bool:
    """Match a single `<refund>` that has the same children as the `<sale>` elements next to it."""
    *parent_path, row_name = row_path
    field_names = outline[row_path].child_names.keys()
    return bool(field_names) and any(
        name != row_name
        and not _SUMMARY_NAME.search(name)
        and outline[*parent_path, name].child_names.keys() == field_names
        for name in outline[*parent_path].child_names
    )


def _is_empty_list(outline: Outline) -> bool:
    """Match a document such as `<report day="2026-01-13"><rows/></report>`, which has no text."""
    if any(stats.has_text or _ERROR_NAME.fullmatch(path[-1]) for path, stats in outline.items()):
        return False
    return not all(stats.has_fields for stats in outline.values())


def _iter_record_paths(parent_path: ElementPath, outline: Outline) -> Iterator[ElementPath]:
    """Yield the outermost paths below `parent_path` that are list items with fields.

    An element that occurs once is recognized by name, so that a file with one record is read like the others.
    """
    for name in outline[parent_path].child_names:
        path = (*parent_path, name)
        stats = outline[path]
        if stats.has_fields and (stats.is_repeated or is_item_name(name, parent_path[-1])):
            yield path
        else:
            yield from _iter_record_paths(path, outline)


def is_item_name(name: str, parent_name: str) -> bool:
    """Match `row`, and `order` in `orders` or `orderList`."""
    name = name.lower()
    plurals = (f"{name}s", f"{name}es", f"{name[:-1]}ies", f"{name}list", f"{name}_list", f"arrayof{name}")
    return name in _ROW_NAMES or parent_name.lower() in plurals


def _find_single_record(root_path: ElementPath, outline: Outline) -> list[ElementPath]:
    """Return the path of the innermost element that contains all data, unless that is the root."""
    path = root_path
    while len(child_names := list(outline[path].child_names)) == 1 and outline[(*path, *child_names)].has_fields:
        path = (*path, *child_names)
    return [] if path == root_path else [path]


def _resolve_rows_path(rows_path: str, outline: Outline, file: InputFile) -> RowSelector:
    """Resolve `rows_path`, in which the root's name is optional and `*` has no effect."""
    path = next(iter(outline))
    remainder = f"{rows_path}.".removeprefix(f"{path[0]}.")
    indices = {}
    while remainder:
        stats = outline[path]
        segment, _, next_remainder = remainder.partition(".")
        index = parse_index(segment)
        if name := max((name for name in stats.child_names if remainder.startswith(f"{name}.")), key=len, default=""):
            path = (*path, name)
            next_remainder = remainder.removeprefix(f"{name}.")
        elif index is not None:
            indices[path] = _resolve_index(index, path, outline, file)
        elif segment != WILDCARD:
            if next_remainder or stats.child_names or stats.has_text:
                raise _make_rows_error(f"`{rows_path}` is missing.", outline, file)
            return RowSelector((*path, segment), indices)  # The list is empty.
        remainder = next_remainder
    return RowSelector(_unwrap_list(path, outline), indices)


def _resolve_index(index: int, path: ElementPath, outline: Outline, file: InputFile) -> int:
    stats = outline[path]
    if not -stats.max_sibling_count <= index < stats.max_sibling_count:
        raise _make_rows_error(f"`{'.'.join(path)}` has no item {index}.", outline, file)
    if index < 0 and stats.count != stats.max_sibling_count:
        raise _make_rows_error(f"`{'.'.join(path)}` has several parents, so it takes no negative index.", outline, file)
    return index % stats.max_sibling_count


def _unwrap_list(path: ElementPath, outline: Outline) -> ElementPath:
    """Return the path of the items if `path` names their container, as it would in JSON."""
    stats = outline[path]
    if stats.is_repeated or len(stats.child_names) != 1 or (len(path) > 1 and is_item_name(path[-1], path[-2])):
        return path
    item_path = (*path, *stats.child_names)
    return item_path if item_path in _iter_record_paths(path, outline) else path


def _make_no_rows_error(root_path: ElementPath, file: InputFile) -> DeliveryRejectedError:
    cause = f"the XML document <{root_path[0]}> has no rows. It may be an error response."
    remedy = "If it is data, set `rows_path`; `.` reads the document as one row."
    return file.make_unsupported_error(cause, remedy, [Fix("Read it as one row", {"rows_path": "."})])


def _make_rows_error(cause: str, outline: Outline, file: InputFile) -> DeliveryRejectedError:
    counts = Counter({path: stats.count for path, stats in outline.items() if stats.has_fields and len(path) > 1})
    listed = ", ".join(f"{'.'.join(path)} ({count})" for path, count in counts.most_common(_MAX_LISTED_PATHS))
    remedy = f"Set `rows_path` to the row element. Elements found: {listed or 'none with fields'}."
    dotted_paths = [".".join(path) for path, _ in counts.most_common(_MAX_LISTED_PATHS)]
    fixes = [Fix(f"Read the list {path}", {"rows_path": path}) for path in dotted_paths]
    return DeliveryRejectedError(Code.INVALID_JSON_ROWS, cause, file.name, remedy, fixes)
