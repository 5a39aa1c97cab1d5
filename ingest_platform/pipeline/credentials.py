"""Masks the credentials that a delivery's rows echo."""

import mmap
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.config.documents import read_document
from ingest_platform.config.environment import ENV_REFERENCE_PATTERN
from ingest_platform.config.source import Source
from ingest_platform.errors import IngestError
from ingest_platform.formats.archives import extract_files
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.tables import RawBatch, RawTable, RejectedRow
from ingest_platform.models.delivery import BlobRef
from ingest_platform.parsers.shapes import get_bytes
from ingest_platform.redaction import MASK, list_encodings, list_tokens, register_secret
from ingest_platform.storage.blob_store import BlobStore
from ingest_platform.storage.state_store import StateEntry, StateStore
from ingest_platform.workspace import Workspace

_CREDENTIAL_NAME_PATTERN = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_SUBSTRING_LENGTH = 8
"""A shorter credential can occur in data by chance: it is masked as a whole word, and never if it is a plain word."""


def get_credentials_entry(state: StateStore, sha256: str) -> StateEntry[list[str]]:
    """Return the entry for the credentials found in one original, which a replay needs after they have rotated."""
    return state.get_entry(f"tokens/{sha256}.echoed", list[str])


def delete_unused_credentials(state: StateStore, originals_directory: Path) -> None:
    """Delete the entries whose originals have been pruned."""
    for key in state.list_keys("tokens/*.echoed"):
        sha256 = Path(key).stem
        if not (originals_directory / sha256).exists():
            get_credentials_entry(state, sha256).delete()


class CredentialMasker:
    def __init__(self, workspace: Workspace, source: Source, keeps_originals: bool) -> None:
        self._workspace = workspace
        self._source = source
        self._keeps_originals = keeps_originals

    def mask_table(self, table: RawTable, file: BlobRef, is_replay: bool) -> RawTable:
        """Return `table`, read from `file`, with each credential replaced. Without any, return `table` itself."""
        credentials = self._list_credentials()
        if is_replay:
            entry = get_credentials_entry(self._workspace.state, file.sha256)
            credentials.update(map(register_secret, entry.read() or ()))
        if not credentials:
            return table
        if matches := _find_credentials(table.title.encode(errors="replace"), credentials):
            # A computed column can copy the title into rows.
            table = replace(table, title=_mask_cells(pa.array([table.title]), matches)[0].as_py())
        return replace(table, content=self._mask_content(table, file, credentials))

    def record_refused_file(self, file: BlobRef, originals: BlobStore) -> None:
        """Save the credentials in the bytes of `file`, whose rows may be read only after they have rotated."""
        credentials = self._list_credentials()
        if not credentials:
            return
        path = originals.get_path(file)
        delivered_file = InputFile(path, file.name, self._source, originals.limits, originals.temp_directory)
        with suppress(IngestError, FileNotFoundError):
            for member in extract_files(delivered_file):
                if not member.path.stat().st_size:
                    continue
                with member.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    self._save_credentials(file, _find_credentials(data, credentials))

    def _mask_content(
        self, table: RawTable, file: BlobRef, credentials: Collection[str]
    ) -> Iterator[RawBatch | RejectedRow]:
        """The text of a rejected row is redacted when it is written, so its credentials are only saved here."""
        saved_credentials: set[str] = set()
        for item in table.content:
            found_credentials = set()
            if isinstance(item, RejectedRow):
                found_credentials = _find_credentials(item.text.encode(errors="replace"), credentials)
            else:
                columns = dict(item.columns)
                for path, cells in item.columns.items():
                    if matches := _find_credentials(get_bytes(cells), credentials):
                        columns[path] = _mask_cells(cells, matches)
                        found_credentials |= matches
                item = replace(item, columns=columns)
            self._save_credentials(file, found_credentials - saved_credentials)
            saved_credentials |= found_credentials
            yield item

    def _save_credentials(self, file: BlobRef, credentials: set[str]) -> None:
        """The original holds the same values in plain text, so saving them exposes nothing more."""
        if not credentials or not self._keeps_originals:
            return
        entry = get_credentials_entry(self._workspace.state, file.sha256)
        saved_credentials = set(entry.read() or ())
        if not credentials <= saved_credentials:
            entry.write(sorted(saved_credentials | credentials))

    def _list_credentials(self) -> set[str]:
        """Return every encoding of the source's credentials. Tokens are listed anew, because they rotate."""
        values = self._configured_credentials
        if self._connection_names is not None:
            values = values | list_tokens()
        maskable_values = (value for value in values if len(value) >= _MIN_SUBSTRING_LENGTH or not _is_plain(value))
        return {encoding for value in maskable_values for encoding in list_encodings(value)}

    @cached_property
    def _document(self) -> dict[str, Any]:
        """The source's settings with their `${env:…}` references unresolved."""
        path = self._workspace.list_source_files().get(self._source.name)
        return read_document(path, path.name) if path else {}

    @cached_property
    def _connection_names(self) -> list[str] | None:
        """The connections of the source and of its accounts, or None if it uses none."""
        accounts = self._document.get("accounts")
        if isinstance(accounts, dict) and "$token" in str(self._document):
            # A query can select any connection.
            return list(self._workspace.settings.connections)
        records = [self._document, *(accounts if isinstance(accounts, list) else ())]
        return [
            str(record["connection"]) for record in records if isinstance(record, dict) and "connection" in record
        ] or None

    @cached_property
    def _configured_credentials(self) -> set[str]:
        """The credential variables that the source and its connection refer to, and the saved tokens."""
        workspace = self._workspace
        connection = [workspace.settings.connections.get(name) for name in self._connection_names or ()]
        values = set()
        for name in ENV_REFERENCE_PATTERN.findall(f"{self._document} {connection}"):
            if _CREDENTIAL_NAME_PATTERN.search(name):
                # A replay needs no connection, so its variables may be unset.
                with suppress(IngestError):
                    values.add(workspace.environment.get_value(name))
        if connection:
            for key in workspace.state.list_keys("tokens/*.json"):
                tokens = workspace.state.get_entry(key, dict[str, Any]).read_cached() or {}
                values.update(register_secret(tokens.get(name) or "") for name in ("access_token", "refresh_token"))
        return values


def _is_plain(value: str) -> bool:
    return value.isalpha() or value.isdigit()


def _find_credentials(data: bytes | mmap.mmap, credentials: Collection[str]) -> set[str]:
    return {credential for credential in credentials if data.find(credential.encode(errors="replace")) >= 0}


def _mask_cells(cells: pa.StringArray, credentials: Collection[str]) -> pa.StringArray:
    for credential in sorted(credentials, key=len, reverse=True):
        if len(credential) >= _MIN_SUBSTRING_LENGTH:
            cells = pc.replace_substring(cells, credential, MASK)
        else:
            start = r"\b" if credential[0].isalnum() else ""
            end = r"\b" if credential[-1].isalnum() else ""
            cells = pc.replace_substring_regex(cells, start + re.escape(credential) + end, MASK)
    return cells
