"""A workspace directory: its settings, its sources and its data paths."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import yaml

from ingest_platform import registry
from ingest_platform.config.documents import get_kind, read_document, validate_document
from ingest_platform.config.environment import Environment
from ingest_platform.config.model import SettingsModel, check_name, format_choices
from ingest_platform.config.settings import Blend, Settings
from ingest_platform.config.source import Source
from ingest_platform.errors import Code, SettingsError
from ingest_platform.storage.files import write_atomically
from ingest_platform.storage.state_store import StateStore

STARTER_DIRECTORY = Path(__file__).parent / "starter"

_SOURCE_EXTENSIONS = (".yaml", ".yml")
_SQL_KIND_PATTERN = rb"kind\W+(?:#.*\W+)*sql\b"


class Workspace:
    """Caches ingest.yaml, so a long-lived process must create a new instance for each operation."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("INGEST_HOME") or ".").expanduser().resolve()
        self.environment = Environment(self.root / ".env")
        self.data = self.root / "data"
        self.published = self.data / "warehouse.duckdb"
        self.state = StateStore(self.data)

    def ensure_private_directory(self, name: str) -> Path:
        """Return the directory data/`name`, creating it with mode 0700 if it does not exist."""
        path = self.data / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def get_inbox_directory(self, source: str) -> Path:
        return self.root / "inbox" / source

    def create_inbox_directories(self) -> None:
        """Create inbox/NAME for each upload source. An inbox is optional, so a read-only workspace is no error."""
        for name, source in self.read_sources().items():
            if isinstance(source, Source) and source.accepts_uploads:
                with suppress(OSError):
                    self.get_inbox_directory(name).mkdir(parents=True, exist_ok=True)

    def check_not_nested(self) -> None:
        """Raise SettingsError if the root is only the current directory, which is inside another workspace."""
        if os.environ.get("INGEST_HOME") or (self.root / "sources").is_dir() or self.root != Path.cwd():
            return
        for parent in self.root.parents:
            has_marker = any((parent / name).exists() for name in ("ingest.yaml", "data/warehouse.duckdb"))
            if has_marker and (parent / "sources").is_dir():
                cause = f"this is a subdirectory of the workspace {parent}."
                remedy = "Change to that directory, or run `ingest init` to create a separate workspace here."
                raise SettingsError(Code.INVALID_USAGE, cause, str(self.root), remedy)

    def ensure_sources_directory(self) -> Path:
        """Return sources/. If it does not exist, create the workspace, with a .gitignore for its secrets and data."""
        path = self.root / "sources"
        if not path.is_dir():
            self.check_not_nested()
            path.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self.root / ".gitignore").open("xb") as file:
                file.write((STARTER_DIRECTORY / "dot-gitignore").read_bytes())
        return path

    @cached_property
    def settings(self) -> Settings:
        path = self.root / "ingest.yaml"
        if path.with_suffix(".yml").exists():
            raise SettingsError(
                Code.INVALID_SETTINGS, "the extension must be .yaml.", "ingest.yml", "Rename it to ingest.yaml."
            )
        document = read_document(path, path.name) if path.exists() else {}
        return validate_document(Settings, document, path.name, environment=self.environment)

    def list_source_files(self) -> dict[str, Path]:
        return {name: paths[0] for name, paths in self._group_source_files().items()}

    def list_sql_source_candidates(self) -> dict[str, bytes]:
        """Return the content of each file that may define a SQL source. This is much faster than parsing them all."""
        contents = {}
        for name, path in self.list_source_files().items():
            with suppress(OSError):
                content = path.read_bytes()
                # UTF-16 has a zero byte beside each ASCII character.
                if re.search(_SQL_KIND_PATTERN, content.replace(b"\0", b"")):
                    contents[name] = content
        return contents

    def list_source_names(self) -> list[str]:
        """Raise SettingsError if sources/ does not exist, so that a wrong directory is not reported as healthy."""
        if not (self.root / "sources").is_dir():
            self.check_not_nested()
            remedy = "Change to your workspace, set INGEST_HOME, or create one with `ingest init`."
            raise SettingsError(
                Code.INVALID_USAGE, "this is not a workspace: it has no sources/.", str(self.root), remedy
            )
        return list(self.list_source_files())

    def read_source(self, name: str) -> Source:
        return self._read_source(name, self._group_source_files())

    def read_sources(self) -> dict[str, Source | SettingsError]:
        """Return the sources by name. An invalid source maps to its error, so that it does not affect the others."""
        files = self._group_source_files()
        sources: dict[str, Source | SettingsError] = {}
        for name in files:
            try:
                sources[name] = self._read_source(name, files)
            except SettingsError as error:
                sources[name] = error
        return sources

    def build_source(self, name: str, document: dict[str, Any]) -> Source:
        """Validate `document` as the source `name`, without reading or writing its file."""
        where = f"sources/{name}.yaml"
        _check_table_name(name, where)
        kind = registry.SOURCE_KINDS[get_kind(document, registry.SOURCE_KINDS, where)]
        model = cast(type[Source], registry.import_class(kind.settings))
        return validate_document(model, document, where, environment=self.environment, name=name)

    def create_source(self, name: str, document: dict[str, Any]) -> Source:
        """Write `document` to the source's file unless that exists, and return the source that the file defines."""
        self.build_source(name, document)
        files = self.list_source_files()
        if name not in files:
            self.check_new_source_name(name)
            path = self.ensure_sources_directory() / f"{name}.yaml"
            write_atomically(path, yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode(), mode=0o644)
        return self.read_source(name)

    def check_new_source_name(self, name: str) -> None:
        """Raise SettingsError if `name` is invalid, or conflicts with a source or a blend."""
        _check_table_name(name, f"sources/{name}.yaml")
        self._check_unique_name(name, [*self.list_source_files(), *self.settings.blends])

    def read_connection[M: SettingsModel](self, name: str, expected: type[M]) -> M:
        connections = self.settings.connections
        if name not in connections:
            cause = f"there is no connection {name!r}. {format_choices(name, list(connections))}"
            raise SettingsError(Code.INVALID_SETTINGS, cause, "ingest.yaml, `connections`")
        where = f"ingest.yaml, `connections.{name}`"
        kind = get_kind(connections[name], registry.CONNECTION_KINDS, where)
        model = registry.import_class(registry.CONNECTION_KINDS[kind].settings)
        if not issubclass(model, expected):
            raise SettingsError(
                Code.INVALID_OPTION_COMBINATION, f"this source cannot use a connection of kind {kind}.", where
            )
        return validate_document(model, connections[name], where, environment=self.environment)

    def check_connection_kinds(self) -> None:
        """Check `kind` in all connections, used or not. This detects a top-level key that is indented by mistake."""
        for name, connection in self.settings.connections.items():
            get_kind(connection, registry.CONNECTION_KINDS, f"ingest.yaml, `connections.{name}`")

    def read_blend(self, name: str) -> Blend:
        where = f"ingest.yaml, `blends.{name}`"
        _check_table_name(name, where)
        files = self.list_source_files()
        self._check_unique_name(name, list(files))
        blend = validate_document(Blend, self.settings.blends[name], where, environment=self.environment)
        for source in blend.sources:
            if source not in files:
                cause = f"there is no source {source!r}. {format_choices(source, list(files))}"
                raise SettingsError(Code.UNKNOWN_SOURCE, cause, where)
        return blend

    def _group_source_files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in sorted((self.root / "sources").glob("[!.]*")):
            if path.suffix.lower() in _SOURCE_EXTENSIONS:
                files.setdefault(path.stem, []).append(path)
        return files

    def _read_source(self, name: str, files: dict[str, list[Path]]) -> Source:
        if name not in files:
            cause = f"there is no source {name!r}. {format_choices(name, list(files))}"
            raise SettingsError(Code.UNKNOWN_SOURCE, cause, str(self.root / "sources"))
        self._check_unique_name(name, [other for other in files if other != name])
        path, *other_paths = files[name]
        if other_paths:
            cause = f"{path.name} and {other_paths[0].name} both define the source {name!r}."
            raise SettingsError(Code.INVALID_SETTINGS, cause, f"sources/{path.name}", "Remove one of them.")
        return self.build_source(name, read_document(path, f"sources/{path.name}"))

    @staticmethod
    def _check_unique_name(name: str, other_names: list[str]) -> None:
        if conflicts := [other for other in other_names if other.lower() == name.lower()]:
            cause = f"{name!r} and {conflicts[0]!r} conflict, because table names are case-insensitive."
            if name in conflicts:
                cause = f"a source and a blend cannot both be called {name!r}."
            raise SettingsError(Code.INVALID_SETTINGS, cause, remedy="Rename one of them.")


def _check_table_name(name: str, where: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise SettingsError(Code.INVALID_SETTINGS, f"{error}.", where, "Choose a name such as daily_ads.") from None
