"""Maps headers and JSON paths to column names."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from ingest_platform.config.source import UPLOAD_RESERVED_COLUMN_NAMES, ColumnSettings, Source
from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix, make_column_fix
from ingest_platform.inference.schema import Column, Schema
from ingest_platform.names import make_unique_name

if TYPE_CHECKING:
    from ingest_platform.formats.tables import ColumnPath

METADATA_COLUMNS = ("_load_id", "_file", "_line")

_RESERVED_NAMES = frozenset({*METADATA_COLUMNS, "_date", "_account", "rowid"})
_RESERVED_NAME_PREFIX = "csv_"
_MAX_NAME_LENGTH = 255
_DEFAULT_SETTINGS = ColumnSettings.model_construct()


@lru_cache(maxsize=16_384)
def normalize_column_name(name: str) -> str:
    """Return the key by which settings refer to a column.

    It ignores case, dots and repeated whitespace, and the `csv_` prefix of the names that are reserved in uploads.
    """
    key = " ".join(name.replace(".", " ").split()).lower()
    unprefixed_key = key.removeprefix(_RESERVED_NAME_PREFIX)
    return unprefixed_key if unprefixed_key in UPLOAD_RESERVED_COLUMN_NAMES else key


def has_reserved_header(column: Column) -> bool:
    """Return True if `column` is stored with a prefix because its header is a reserved name."""
    return column.name == _RESERVED_NAME_PREFIX + "_".join(column.path).strip()


def is_omitted_column(source: Source, path: ColumnPath) -> bool:
    """Return True if `omit` lists the column at `path`, by its name or by one of its aliases."""
    omitted_keys = set(map(normalize_column_name, source.omit))
    for name, settings in source.columns.items():
        keys = set(map(normalize_column_name, (name, *settings.aliases)))
        if not keys.isdisjoint(omitted_keys):
            omitted_keys |= keys
    return normalize_column_name("_".join(path)) in omitted_keys


def collect_parent_paths(paths: Iterable[ColumnPath]) -> set[ColumnPath]:
    """Return the non-empty proper prefixes of `paths`, which are the paths of JSON objects."""
    return {path[:length] for path in paths for length in range(1, len(path))}


def make_alias_fix(source: Source, column_name: str, new_name: str) -> Fix:
    """Return the fix that loads the header `new_name` into the column `column_name`."""
    aliases = ColumnResolver(source, Schema()).get_settings(column_name).aliases
    return make_column_fix(f"{new_name} is the new name of {column_name}", column_name, aliases=[*aliases, new_name])


class ColumnResolver:
    """Maps the paths of a delivery to the columns of a schema, and columns to their settings."""

    def __init__(self, source: Source, schema: Schema) -> None:
        self._reserved_names = _RESERVED_NAMES | source.reserved_column_names
        self._recorded_columns = schema.all_columns
        self._settings: dict[str, ColumnSettings] = {}
        self._alias_targets: dict[str, str] = {}
        for name, settings in source.columns.items():
            self._settings[normalize_column_name(name)] = settings
            for alias in settings.aliases:
                self._alias_targets[normalize_column_name(alias)] = name

    def get_settings(self, name: str) -> ColumnSettings:
        return self._settings.get(normalize_column_name(name), _DEFAULT_SETTINGS)

    def resolve_columns(self, paths: Iterable[ColumnPath]) -> dict[ColumnPath, Column]:
        """Assign a distinct column to each of the `paths` of one table. A recorded path keeps its column."""
        paths = list(paths)
        index = _ColumnIndex(self._recorded_columns)
        taken_names = {column.name.lower() for column in self._recorded_columns}
        columns_by_path: dict[ColumnPath, Column] = {}
        paths_by_name: dict[str, ColumnPath] = {}

        def get_priority(path: ColumnPath) -> tuple[bool, int, str]:
            """Order recorded paths first, then shorter paths, then lowercase before uppercase."""
            return path not in index.by_path, len(path), "_".join(path).swapcase()

        for path in sorted(paths, key=get_priority):
            header = "_".join(path)
            alias_target = self._get_alias_target(header)
            column = self._find_recorded_column(index, path, alias_target)
            name = self._sanitize_name(alias_target or header)
            conflicting_path = paths_by_name.get((column.name if column else name).lower())
            if conflicting_path:
                self._check_alias_conflict("_".join(conflicting_path), header)
            if column is None or conflicting_path:
                column = Column(make_unique_name(name, lambda candidate: candidate.lower() in taken_names), path)
                taken_names.add(column.name.lower())
            columns_by_path[path] = column
            paths_by_name[column.name.lower()] = path
        return {path: columns_by_path[path] for path in paths}

    def _get_alias_target(self, header: str) -> str | None:
        return self._alias_targets.get(normalize_column_name(header))

    def _find_recorded_column(self, index: _ColumnIndex, path: ColumnPath, alias_target: str | None) -> Column | None:
        if alias_target and (column := index.find_by_name(alias_target)):
            return column
        if column := index.find_by_path(path):
            return column
        header = "_".join(path)
        aliases = self.get_settings(header).aliases
        if aliases:
            # Until the next rebuild, the column may be recorded under one of its aliases.
            for name in (header, *aliases):
                if column := index.find_by_name(name):
                    return column
        return None

    def _check_alias_conflict(self, first_header: str, second_header: str) -> None:
        """Reject two headers that map to one column if the cause is an alias."""
        if target := self._get_alias_target(first_header) or self._get_alias_target(second_header):
            cause = f"the file has both {first_header!r} and {second_header!r}, and `aliases` maps them to one column."
            header_keys = {normalize_column_name(first_header), normalize_column_name(second_header)}
            aliases = [
                alias for alias in self.get_settings(target).aliases if normalize_column_name(alias) not in header_keys
            ]
            fix = make_column_fix("Keep them as two columns", target, aliases=aliases)
            raise DeliveryRejectedError(Code.INVALID_CSV_DUPLICATE_COLUMN_NAME, cause, "", "Remove the alias.", [fix])

    def _sanitize_name(self, name: str) -> str:
        name = name.replace("\0", "").strip()[:_MAX_NAME_LENGTH] or "column"
        return _RESERVED_NAME_PREFIX + name if name.lower() in self._reserved_names else name


class _ColumnIndex:
    """Looks up recorded columns. If several have the same key, the first takes precedence."""

    def __init__(self, columns: tuple[Column, ...]) -> None:
        self.by_path = {column.path: column for column in reversed(columns)}
        self._by_normalized_path = {_normalize_path(column.path): column for column in reversed(columns)}
        self._by_normalized_name = {normalize_column_name(column.name): column for column in reversed(columns)}

    def find_by_path(self, path: ColumnPath) -> Column | None:
        return self.by_path.get(path) or self._by_normalized_path.get(_normalize_path(path))

    def find_by_name(self, name: str) -> Column | None:
        return self._by_normalized_name.get(normalize_column_name(name))


def _normalize_path(path: ColumnPath) -> ColumnPath:
    return tuple(key.strip().lower() for key in path)
