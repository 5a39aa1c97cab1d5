"""`call_interface.py INTERFACE ACTION FILE` performs an action on `orders`, and writes its time to step_timings.json.

The time excludes importing the interface and starting its server, which a long-lived process does only once.
"""

import json
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

type Call = Callable[[], object]

_JOB_POLL_SECONDS = 0.05


@contextmanager
def open_python_api(action: str, path: Path) -> Iterator[Call]:
    from ingest_platform import Ingest

    if action == "query":
        yield lambda: Ingest().query("orders", by="campaign", metrics="clicks")["clicks"].to_pylist()
    else:
        yield lambda: Ingest().load("orders", path)


@contextmanager
def open_dagster(_action: str, _path: Path) -> Iterator[Call]:
    """The run loads the file from the source's inbox."""
    import dagster as dg

    from ingest_platform.assets.sync import DUE_TAG
    from ingest_platform.definitions import build_definitions

    job = build_definitions().get_repository_def().get_job("sync_orders")
    with dg.DagsterInstance.get() as instance:
        yield lambda: job.execute_in_process(instance=instance, tags={DUE_TAG: "true"}).success


@contextmanager
def open_web_ui(action: str, path: Path) -> Iterator[Call]:
    """Send the requests of a browser. A load includes the upload and its preview."""
    import httpx
    import uvicorn

    from ingest_platform.web.app import create_app

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(Path.cwd()), log_level="warning"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    client = httpx.Client(base_url=origin, headers={"Origin": origin}, timeout=600, follow_redirects=True)

    def run_job(url: str) -> str:
        response = client.post(url, data={"source": "orders"})
        while response.raise_for_status().status_code == httpx.codes.ACCEPTED:
            time.sleep(_JOB_POLL_SECONDS)
            response = client.get(response.url)
        return response.text

    def load_file() -> str:
        with path.open("rb") as file:
            response = client.post("/uploads", params={"name": path.name}, content=file).raise_for_status()
        client.get(response.headers["Location"], params={"source": "orders"}).raise_for_status()
        return run_job(f"{response.headers['Location']}/load")

    def export_workbook() -> int:
        response = client.get("/explore/download?name=orders&by=order_id&metric=clicks&format=xlsx")
        return Path("export.xlsx").write_bytes(response.raise_for_status().content)

    calls = {
        "load": load_file,
        "undo": lambda: run_job("/loads/2/undo"),
        "query": lambda: client.get("/explore?name=orders&by=campaign&metric=clicks").raise_for_status().text,
        "export": export_workbook,
    }
    with client:
        client.get("/").raise_for_status()
        yield calls[action]


def main() -> None:
    interface, action, path = sys.argv[1:]
    open_interface = {"python": open_python_api, "dagster": open_dagster, "web": open_web_ui}[interface]
    with open_interface(action, Path(path)) as call:
        start_time = time.perf_counter()
        result = call()
        Path("step_timings.json").write_text(json.dumps({"call": time.perf_counter() - start_time}))
    print(result)


main()
