"""Records how far each destination in ingest.yaml has followed the published file."""

import hashlib
from datetime import datetime
from typing import NamedTuple

import msgspec

from ingest_platform.config.model import split_comma_list
from ingest_platform.errors import SettingsError
from ingest_platform.storage.state_store import StateEntry
from ingest_platform.warehouse.publish_cursor import PublishCursor
from ingest_platform.warehouse.store import Store
from ingest_platform.workspace import Workspace


class DestinationCursor(msgspec.Struct, frozen=True):
    revision: int = 0
    settings_hash: str = ""
    error: str | None = None
    """Why the last attempt failed."""
    failing_since: datetime | None = None
    attempted_at: datetime | None = None


class DestinationLag(NamedTuple):
    name: str
    cursor: DestinationCursor
    source_names: list[str]
    """Empty if the destination receives all sources."""

    def affects_source(self, source_name: str) -> bool:
        return not self.source_names or source_name in self.source_names

    def __str__(self) -> str:
        since = f"{self.cursor.failing_since:%Y-%m-%d %H:%M} UTC"
        return f"Destination {self.name} has been behind since {since}. {self.cursor.error}"


def get_cursor_entry(workspace: Workspace, name: str) -> StateEntry[DestinationCursor]:
    return workspace.state.get_entry(f"state/destination-{_hash_text(name)}.json", DestinationCursor)


def get_target_cursor(workspace: Workspace, name: str) -> DestinationCursor:
    """Return the cursor that destination `name` has when it is up to date."""
    revision = PublishCursor(Store(workspace)).revision
    return DestinationCursor(revision, _hash_text(repr(workspace.settings.destinations[name])))


def list_lagging_destinations(workspace: Workspace) -> list[DestinationLag]:
    if not workspace.published.exists():
        return []
    lags = []
    for name, document in workspace.settings.destinations.items():
        cursor = get_cursor_entry(workspace, name).read_cached() or DestinationCursor()
        if cursor != get_target_cursor(workspace, name):
            source_names = split_comma_list(document.get("sources")) if isinstance(document, dict) else None
            lags.append(DestinationLag(name, cursor, source_names or []))
    return lags


def list_failing_destinations(workspace: Workspace) -> list[DestinationLag]:
    """Return the destinations whose last attempt failed. An invalid ingest.yaml is reported elsewhere."""
    try:
        return [lag for lag in list_lagging_destinations(workspace) if lag.cursor.error]
    except SettingsError:
        return []


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
