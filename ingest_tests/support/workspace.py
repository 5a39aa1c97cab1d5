"""Drives a workspace as a user does: through YAML files, the command and the published file."""

import io
import json
import os
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from itertools import count

import duckdb
import yaml

from ingest_platform.workspace import Workspace

METADATA_COLUMNS = ("_load_id", "_file", "_line")

_query_lock = threading.Lock()


@cache
def _get_query_instance():
    """Starting DuckDB takes longer than most queries, so each one attaches its file to a shared instance."""
    return duckdb.connect(config={"enable_external_file_cache": False})


class WorkspaceDriver:
    def __init__(self, root):
        self.root = root
        self.published_path = root / "data" / "warehouse.duckdb"
        self._file_numbers = count(1)
        (root / "sources").mkdir(parents=True)

    def open_workspace(self):
        return Workspace(self.root)

    def write_source(self, name="feed", **settings):
        document = yaml.safe_dump({"kind": "upload", **settings}, sort_keys=False)
        (self.root / "sources" / f"{name}.yaml").write_text(document)

    def write_settings(self, **settings):
        (self.root / "ingest.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))

    def write_file(self, content, name=None):
        path = self.root / (name or f"upload{next(self._file_numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run_command(self, *arguments, exit_code=0):
        """Run `ingest` in this process and return its stdout followed by its stderr."""
        return "".join(self._capture_command(arguments, exit_code))

    def run_json(self, *arguments, exit_code=0):
        stdout, _ = self._capture_command((*arguments, "--json"), exit_code)
        return json.loads(stdout)

    def load_content(self, content, name=None, source="feed", exit_code=0):
        return self.run_command("load", source, self.write_file(content, name), exit_code=exit_code)

    def start_command(self, *arguments, **options):
        """Start `ingest` as a subprocess."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        command = [sys.executable, "-m", "ingest_platform", *map(str, arguments)]
        return subprocess.Popen(command, env={**os.environ, "INGEST_HOME": str(self.root)}, **options)

    def run_sql(self, query):
        with _query_lock, _get_query_instance().cursor() as connection:
            connection.execute(f"attach '{self.published_path}' as published (read_only); use published")
            try:
                connection.execute("set TimeZone = 'UTC'")
                return connection.execute(query).fetchall()
            finally:
                connection.execute("use memory; detach published")

    def get_column_types(self, table="feed"):
        columns = self.run_sql(f"describe {table}")
        return {name: sql_type for name, sql_type, *_ in columns if name not in METADATA_COLUMNS}

    def get_rows(self, columns="* exclude (_load_id, _file, _line)", table="feed"):
        """Return the sorted rows of `table`, or an empty list if it does not exist."""
        if not self.published_path.exists() or (table,) not in self.run_sql("show tables"):
            return []
        return self.run_sql(f"select {columns} from {table} order by all")

    def _capture_command(self, arguments, exit_code):
        from ingest_platform.cli.main import run_command

        os.environ["INGEST_HOME"] = str(self.root)
        with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
            actual_exit_code = run_command([str(argument) for argument in arguments])
        assert actual_exit_code == exit_code, stdout.getvalue() + stderr.getvalue()
        return stdout.getvalue(), stderr.getvalue()
