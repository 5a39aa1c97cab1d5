"""Monitors the processes of `ingest up`, and reloads Dagster's definitions when settings files change."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

from ingest_platform.errors import Code, IngestError
from ingest_platform.instance.processes import ProcessGroup
from ingest_platform.workspace import Workspace

CODE_LOCATION_NAME = "ingest"
WEB_UI_PROCESS_NAME = "page"

_GRAPHQL_TIMEOUT_SECONDS = 60
_STATUS_QUERY = """{ workspaceOrError { ... on Workspace { locationEntries {
    locationOrLoadError { __typename ... on PythonError { className } }
} } } }"""
_RELOAD_MUTATION = (
    f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{CODE_LOCATION_NAME}") {{ __typename }} }}'
)


class Supervisor:
    def __init__(
        self, workspace: Workspace, group: ProcessGroup, dagster_url: str, print_message: Callable[[str], None]
    ) -> None:
        self._workspace = workspace
        self._group = group
        self._dagster_url = dagster_url
        self._print_message = print_message
        self._loaded_mtimes = self._read_settings_mtimes()
        self._previous_mtimes = self._loaded_mtimes

    def is_ready(self) -> bool:
        """Return True once Dagster's web server has loaded the definitions, or the error that they raised."""
        body = self._post_graphql(_STATUS_QUERY) or ""
        return "__typename" in body and "DagsterUserCodeUnreachableError" not in body

    def check_processes(self) -> None:
        """Raise SERVICE_STOPPED if a Dagster process has exited. An exit of the web UI is only reported."""
        for name in self._group.pop_exited():
            remedy = f"See {self._group.get_log_path(name)}."
            if name != WEB_UI_PROCESS_NAME:
                raise IngestError(Code.SERVICE_STOPPED, f"Dagster's {name} process has exited.", remedy=remedy)
            self._print_message(f"The web UI has stopped; Dagster is still running. {remedy}")

    def reload_if_edited(self) -> None:
        """Reload once the files are unchanged between two calls, because one edit often writes several files."""
        mtimes = self._read_settings_mtimes()
        is_stable = mtimes == self._previous_mtimes
        self._previous_mtimes = mtimes
        if is_stable and mtimes != self._loaded_mtimes and self._post_graphql(_RELOAD_MUTATION) is not None:
            self._loaded_mtimes = mtimes
            self._workspace.create_inbox_directories()
            self._print_message("Reloaded the settings.")

    def _read_settings_mtimes(self) -> dict[Path, int]:
        root = self._workspace.root
        mtimes = {}
        for path in (
            root / "ingest.yaml",
            root / ".env",
            *root.glob("*.py"),
            *self._workspace.list_source_files().values(),
        ):
            with suppress(FileNotFoundError):
                mtimes[path] = path.stat().st_mtime_ns
        return mtimes

    def _post_graphql(self, query: str) -> str | None:
        """Return the response body, or None if the request failed."""
        url = f"{self._dagster_url}/graphql"
        try:
            response = httpx.post(url, json={"query": query}, timeout=_GRAPHQL_TIMEOUT_SECONDS, trust_env=False)
        except httpx.TransportError:
            return None
        return response.text if response.is_success else None
