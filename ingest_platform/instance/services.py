"""Starts and stops the processes of `ingest up`: Dagster's code server, web server and daemon, and the web UI."""

import json
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ingest_platform.errors import Code, IngestError, SettingsError
from ingest_platform.instance.processes import ProcessGroup
from ingest_platform.instance.supervisor import CODE_LOCATION_NAME, WEB_UI_PROCESS_NAME, Supervisor
from ingest_platform.storage.files import lock_file
from ingest_platform.workspace import Workspace

_LOOPBACK_HOST = "127.0.0.1"
_LOG_OPTIONS = ("--log-level", "warning")


class _Address(NamedTuple):
    host: str
    port: int

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    @property
    def command_options(self) -> tuple[str, ...]:
        return "--host", self.host, "--port", str(self.port)


def run_services(workspace: Workspace, port: int, page_host: str, print_message: Callable[[str], None]) -> None:
    """Serve Dagster on `port` and the web UI on `page_host`, until SIGINT, SIGTERM or SIGHUP."""
    with ExitStack() as stack:
        stop_event = stack.enter_context(_handle_stop_signals())
        stack.enter_context(_lock_instance(workspace))
        dagster_address = _check_address_available(_Address(_LOOPBACK_HOST, port))
        page_address = _choose_page_address(page_host, port)
        workspace.create_inbox_directories()
        print_message("Starting Dagster and the web UI…")
        # This imports Dagster, which is slow, so it follows the checks above.
        from ingest_platform.instance.home import prepare_home

        environment = {"INGEST_HOME": str(workspace.root), "DAGSTER_HOME": str(prepare_home(workspace))}
        socket_directory = Path(stack.enter_context(TemporaryDirectory(prefix="ingest-")))
        group = stack.enter_context(closing(ProcessGroup(workspace.ensure_private_directory("logs"), environment)))
        supervisor = Supervisor(workspace, group, dagster_address.url, print_message)
        dagster_options = ("-w", _start_code_server(group, socket_directory), *_LOG_OPTIONS)
        group.start_module("webserver", "dagster_webserver", *dagster_address.command_options, *dagster_options)
        page_options = (*page_address.command_options, "--dagster-url", dagster_address.url)
        group.start_module(WEB_UI_PROCESS_NAME, "ingest_platform.web", *page_options)
        while not stop_event.wait(0.5) and not supervisor.is_ready():
            supervisor.check_processes()
        if not stop_event.is_set():
            # The daemon starts last: it abandons the retry of a run whose code location is unreachable.
            group.start_module("daemon", "dagster._daemon", "run", *dagster_options)
            print_message(f"Dagster: {dagster_address.url}\nWeb UI:  {page_address.url}\nCtrl+C stops both.")
        while not stop_event.wait(1):
            supervisor.check_processes()
            supervisor.reload_if_edited()
        print_message("Stopping…")


def _start_code_server(group: ProcessGroup, socket_directory: Path) -> Path:
    """Return the path of its workspace.yaml. The web server and daemon share the server, so a reload updates both."""
    socket_path = socket_directory / "code"
    options = ("--socket", socket_path, "-m", "ingest_platform.definitions", *_LOG_OPTIONS)
    group.start_module("code", "dagster", "code-server", "start", *options)
    location = {"grpc_server": {"socket": str(socket_path), "location_name": CODE_LOCATION_NAME}}
    workspace_path = socket_directory / "workspace.yaml"
    workspace_path.write_text(json.dumps({"load_from": [location]}))
    return workspace_path


@contextmanager
def _handle_stop_signals() -> Iterator[threading.Event]:
    stop_event = threading.Event()
    previous_handlers = {}
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        previous_handlers[signal_number] = signal.signal(signal_number, lambda *_: stop_event.set())
    try:
        yield stop_event
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


@contextmanager
def _lock_instance(workspace: Workspace) -> Iterator[None]:
    stack = ExitStack()
    try:
        stack.enter_context(lock_file(workspace.ensure_private_directory("dagster") / "up.lock", blocking=False))
    except BlockingIOError:
        cause = "`ingest up` is already running for this workspace."
        remedy = "Use the running process, or stop it first."
        raise SettingsError(Code.INVALID_USAGE, cause, str(workspace.root), remedy) from None
    with stack:
        yield


def _check_address_available(address: _Address) -> _Address:
    """Return `address`, with port 0 resolved to a free port. Raise PORT_IN_USE if it cannot be bound."""
    try:
        with socket.create_server(address) as listener:
            return _Address(address.host, listener.getsockname()[1])
    except (OSError, OverflowError) as error:
        # `create_server` appends the repr of `address` to `strerror`.
        reason = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise IngestError(Code.PORT_IN_USE, f"{reason}.", address.url, "Choose another port with --port.") from None


def _choose_page_address(host: str, dagster_port: int) -> _Address:
    """Return `dagster_port + 1` on `host` if it is free, and otherwise any free port."""
    with suppress(IngestError):
        return _check_address_available(_Address(host, dagster_port + 1))
    return _check_address_available(_Address(host, 0))
