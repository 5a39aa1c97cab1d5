"""Kills, concurrent writers and a full disk."""

import random
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from ingest_tests.support.loads import build_numbered_rows
from ingest_tests.support.servers import MockResponse
from ingest_tests.support.web import open_web_client, submit_upload


def start_loads(workspace, count):
    """Start `count` commands that each load 100 rows, numbered from 100."""
    paths = [workspace.write_file(build_numbered_rows(index * 100, 100)) for index in range(1, count + 1)]
    return [workspace.start_command("load", "feed", path) for path in paths]


def assert_succeeds(process):
    output, _ = process.communicate()
    assert process.returncode == 0, output


def kill_after(process, seconds):
    time.sleep(seconds)
    process.kill()
    process.communicate()


@pytest.mark.parametrize("kill_count", [5, pytest.param(200, marks=pytest.mark.soak)])
def test_killed_load_or_rebuild_neither_loses_nor_doubles_rows(workspace, kill_count):
    rng = random.Random(kill_count)
    file_size = 2000
    workspace.write_source(update="append")
    started_at = time.monotonic()
    assert_succeeds(workspace.start_command("load", "feed", workspace.write_file(build_numbered_rows(0, file_size))))
    duration = time.monotonic() - started_at
    for load_count in range(1, kill_count + 1):
        path = workspace.write_file(build_numbered_rows(load_count * file_size, file_size))
        # The first half of a short command is spent on imports.
        delay = duration * rng.uniform(0.5, 1.1)
        if load_count % 4:
            kill_after(workspace.start_command("load", "feed", path), delay)
        else:
            kill_after(workspace.start_command("rebuild", "feed"), delay * (1 + load_count / 100))
        ledger_query = "select sum(rows_loaded) from _ingest.loads"
        [(row_count, recorded_count)] = workspace.run_sql(f"select count(*), ({ledger_query}) from feed")
        expected_count = (load_count + 1) * file_size
        assert row_count == recorded_count
        assert row_count in (expected_count - file_size, expected_count)
        workspace.run_command("load", "feed", path)
        assert workspace.run_sql("select count(*), count(distinct k) from feed") == [(expected_count, expected_count)]
    assert not list((workspace.root / "data/tmp").glob("scratch-*"))


def test_interrupted_load_is_not_reported_as_a_failure(workspace):
    workspace.write_source(update="replace")
    started_at = time.monotonic()
    assert_succeeds(workspace.start_command("load", "feed", workspace.write_file(build_numbered_rows(0, 600_000))))
    duration = time.monotonic() - started_at
    for fraction in (0.6, 0.75, 0.9):
        path = workspace.write_file(build_numbered_rows(int(fraction * 100), 600_000))
        process = workspace.start_command("load", "feed", path)
        time.sleep(duration * fraction)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
        assert process.returncode in (0, 130, -signal.SIGINT), output
        assert workspace.run_sql("select count(*) from feed") == [(600_000,)]


def test_reader_sees_whole_loads_while_eight_commands_write(workspace):
    workspace.load_content(build_numbered_rows(0, 1))
    processes = start_loads(workspace, 8)
    while any(process.poll() is None for process in processes):
        with duckdb.connect(workspace.published_path, read_only=True) as reader:
            assert reader.sql("select count(*) % 100 from feed").fetchall() == [(1,)]
        time.sleep(0.1)
    for process in processes:
        assert_succeeds(process)
    assert workspace.run_sql("select count(*), sum(v) from feed") == [(801, sum(range(100, 900)))]


def test_commands_dagster_and_web_ui_write_concurrently(workspace, start_server, start_daemon):
    workspace.load_content(build_numbered_rows(0, 1))
    url = start_server(lambda request: [{"v": 1}]).url + "/?d=$date"
    workspace.write_source("api", kind="url", url=url, backfill_days=5)
    processes = start_loads(workspace, 3)
    with open_web_client(workspace) as client, ThreadPoolExecutor(4) as pool:
        contents = [build_numbered_rows(index * 100, 100) for index in range(4, 8)]
        uploads = [pool.submit(submit_upload, client, content, source="feed") for content in contents]
        assert [run.success for run in start_daemon().run_sensor("backfills")] == [True]
        assert [upload.result().status_code for upload in uploads] == [200] * 4
    for process in processes:
        assert_succeeds(process)
    workspace.run_command("status")
    totals = workspace.run_sql("select count(*), sum(v), (select sum(v) from api) from feed")
    assert totals == [(701, sum(range(100, 800)), 5)]


@pytest.mark.parametrize("max_file_size", [10_000, 1_500_000], ids=["original", "store"])
def test_full_disk_is_a_coded_error_and_the_next_command_recovers(workspace, max_file_size):
    workspace.load_content(build_numbered_rows(0, 1))
    rng = random.Random(0)
    path = workspace.write_file("k,v\n" + "".join(f"{rng.random():.7f}k,{number}\n" for number in range(70_000)))
    limits = (max_file_size, max_file_size)
    process = workspace.start_command(
        "load", "feed", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    )
    output, _ = process.communicate()
    assert process.returncode == 1 and "DISK_FULL" in output and "Traceback" not in output, output
    assert workspace.get_rows() == [("k0", 0)]
    workspace.run_command("load", "feed", path)
    assert workspace.run_sql("select count(*) from feed") == [(70_001,)]


def test_load_imports_neither_dagster_nor_httpx(workspace):
    script = (
        "import sys; from ingest_platform.cli.main import run_command; run_command(sys.argv[1:]); "
        "sys.exit('dagster' in sys.modules or 'httpx' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "load", "feed", workspace.write_file("k\na\n")], check=True)
    assert workspace.get_rows() == [("a",)]


@pytest.mark.parametrize("kill_count", [2, pytest.param(30, marks=pytest.mark.soak)])
def test_kill_during_a_token_refresh_keeps_a_valid_refresh_token(workspace, start_server, kill_count):
    """Like most providers, the server accepts a refresh token until its successor has been used."""
    rng = random.Random(kill_count)
    newest_used_number = 0
    is_refreshing = threading.Event()

    def handle_request(request):
        nonlocal newest_used_number
        if request.path != "/token":
            is_valid = request.headers["X-Token"] == f"access-{newest_used_number + 1}"
            return [{"n": 1}] if is_valid else MockResponse(status=401)
        number = int(request.body.rpartition(b"-")[2])
        if number < newest_used_number:
            return MockResponse({"error": "invalid_grant"}, 400)
        newest_used_number = number
        is_refreshing.set()
        return {"access_token": f"access-{number + 1}", "refresh_token": f"refresh-{number + 1}"}

    url = start_server(handle_request).url
    token = {"kind": "token", "url": url + "/token", "form": {"r": "$refreshToken"}, "refresh_token": "refresh-0"}
    workspace.write_source(kind="url", url=url, connection="partner", headers={"X-Token": "$token"})
    for index in range(kill_count):
        # A changed token request invalidates the saved access token, so each iteration refreshes it.
        workspace.write_settings(connections={"partner": token | {"headers": {"X-Iteration": str(index)}}})
        is_refreshing.clear()
        process = workspace.start_command("sync")
        assert is_refreshing.wait(60)
        kill_after(process, rng.uniform(0, 0.01))
        workspace.run_command("sync")
        assert workspace.get_rows("n") == [(1,)]
        assert newest_used_number == index


@pytest.mark.soak
def test_killed_backfill_leaves_each_day_whole(workspace, start_server):
    rng = random.Random(1)

    def handle_request(request):
        time.sleep(delay)
        page = request.query["p"]
        return [{"edition": version, "page": page}] * 50 if page in ("1", "2") else []

    url = start_server(handle_request).url + "/?d=$date&p=$page"
    workspace.write_source(kind="url", url=url, pagination={"mode": "page"}, concurrency=2)
    sync_month = ("sync", "--from", "2026-01-01", "--to", "2026-01-30")
    for version in range(1, 41):
        delay = 0.07
        kill_after(workspace.start_command(*sync_month), rng.uniform(2, 4.5))
        assert set(workspace.get_rows("count(*) over (partition by _date, edition)")) <= {(100,)}
        delay = 0
        workspace.run_command(*sync_month)
        assert workspace.get_rows("count(*), count(distinct _date), min(edition)") == [(3000, 30, version)]
    assert not list((workspace.root / "data/tmp").glob("scratch-*"))
