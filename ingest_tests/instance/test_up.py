"""`ingest up` as a user runs it."""

import errno
import json
import os
import signal
import socket
import threading

import dagster as dg
import pytest

from ingest_platform.demo.mailbox import SENDER, FakeGmail
from ingest_platform.instance.home import prepare_home
from ingest_tests.support.dagster_daemon import get_day_key
from ingest_tests.support.servers import MockResponse, find_free_port, wait_until
from ingest_tests.support.up_process import TIMEOUT_SECONDS, start_up_process


def test_up_backfills_reloads_settings_masks_secrets_and_stops_on_sigterm(workspace, start_server):
    secret = "planted-api-key"
    failing_day = get_day_key(4)
    webhook = start_server(lambda request: "ok")

    def handle_request(request):
        if request.query["day"] == failing_day:
            return MockResponse(f"{request.target} is unknown", 404)
        return [{"echo": secret}]

    server = start_server(handle_request)
    workspace.write_file(f"API_KEY={secret}\nHOOK={webhook.url}/planted-hook\n", ".env")
    workspace.write_settings(alerts={"webhook": "${env:HOOK}"})
    workspace.write_source("api", kind="url", url=server.url + "/?day=$date&key=${env:API_KEY}", backfill_days=5)
    with start_up_process(workspace) as up:
        up.wait_for_partitions(api=(4, 1))
        assert "INVALID_USAGE" in workspace.run_command("up", "--port", find_free_port(), exit_code=2)
        workspace.load_content("k\na\n", source="added")
        up.wait_for_partitions(added=(1, 0))
        wait_until((workspace.root / "inbox" / "added").is_dir, TIMEOUT_SECONDS)
        wait_until(lambda: webhook.requests, TIMEOUT_SECONDS)
        up.process.send_signal(signal.SIGTERM)
        assert up.process.wait(60) == 0
        assert not up.is_listening()
        assert f"http://127.0.0.1:{up.port}" in up.process.stdout.read()

    (message,) = (json.loads(request.body)["text"] for request in webhook.requests)
    assert failing_day in message
    assert secret not in message
    data_directory = workspace.root / "data"
    paths = [*data_directory.glob("dagster/**/*"), *data_directory.glob("logs/*")]
    assert data_directory / "logs" / "daemon.log" in paths
    assert [path for path in paths if path.is_file() and b"planted-" in path.read_bytes()] == []


@pytest.mark.soak
def test_run_interrupted_by_sigkill_is_retried_after_restart(workspace, start_server):
    unblock_responses = threading.Event()
    server = start_server(lambda request: unblock_responses.wait(TIMEOUT_SECONDS) and [{"v": 1}])
    workspace.write_source("api", kind="url", url=server.url + "/?day=$date", backfill_days=20)
    with start_up_process(workspace) as up:
        wait_until(lambda: server.requests, TIMEOUT_SECONDS)
    wait_until(lambda: not up.is_listening())
    unblock_responses.set()
    with start_up_process(workspace) as up:
        up.wait_for_partitions(api=(20, 0))
        wait_until(lambda: up.list_sync_runs() == [("FAILURE", False), ("SUCCESS", True)], TIMEOUT_SECONDS)
    assert workspace.run_sql("select count(*), count(distinct _date) from api") == [(20, 20)]


@pytest.mark.soak
def test_emails_received_while_stopped_are_loaded_after_restart(workspace):
    with FakeGmail() as gmail:
        workspace.write_settings(connections={"reports": gmail.create_connection(workspace.root)})
        workspace.write_source("mail", kind="email", connection="reports", senders=SENDER)
        gmail.add_message({"first.csv": "k,v\na,1\n"})
        with start_up_process(workspace) as up:
            up.wait_for_partitions(mail=(1, 0))
        wait_until(lambda: not up.is_listening())
        gmail.add_message({"second.csv": "k,v\nb,2\n"})
        with start_up_process(workspace) as up:
            up.wait_for_partitions(mail=(2, 0))
    assert workspace.get_rows(table="mail") == [("a", 1), ("b", 2)]


def test_orphaned_run_is_marked_failed_and_retried(workspace):
    workspace.write_file("run_retries: {enabled: true, max_retries: 7}", "dagster.yaml")
    with dg.DagsterInstance.from_config(str(prepare_home(workspace.open_workspace()))) as instance:
        assert not instance.telemetry_enabled
        assert instance.run_retries_max_retries == 7
        job = dg.GraphDefinition("orphaned", node_defs=[]).to_job()
        run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED)
        prepare_home(workspace.open_workspace())
        finalized_run = instance.get_run_by_id(run.run_id)
    assert finalized_run.is_failure
    assert finalized_run.tags["dagster/will_retry"] == "true"


def test_up_reports_port_in_use(workspace):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        output = workspace.run_command("up", "--port", listener.getsockname()[1], exit_code=1)
    assert output.startswith("PORT_IN_USE")
    assert output.splitlines()[0].endswith(f": {os.strerror(errno.EADDRINUSE)}.")
