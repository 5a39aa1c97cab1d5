import pytest

from ingest_tests.support.servers import MockResponse
from ingest_tests.support.url_sources import SYNC_ONE_DAY, read_recipe


def serve_five_rows(request):
    """Serve two rows per page, in every pagination mode at once."""
    query = request.query
    start = int(query.get("offset") or query.get("after") or 2 * (int(query.get("page", 1)) - 1))
    rows = [{"n": n} for n in range(start, min(start + 2, 5))]
    has_more = start + 2 < 5
    link = f"/report?after={start + 2}" if has_more else None
    body = {"data": rows, "meta": {"total": 5, "next": has_more and str(start + 2)}, "paging": {"next": link}}
    return MockResponse(body, headers={"Link": f'<{link}>; rel="next"'} if has_more else {})


@pytest.mark.parametrize("title", ["Page numbers", "Offset", "Cursor", "Next URL", "Link header"])
def test_documented_pagination_mode_loads_every_page(workspace, start_server, title):
    server = start_server(serve_five_rows)
    workspace.write_source(**read_recipe(title, server))
    workspace.run_command(*SYNC_ONE_DAY)
    assert (workspace.get_rows("n"), len(server.requests)) == ([(n,) for n in range(5)], 3)


def test_empty_intermediate_page_does_not_end_pagination(workspace, start_server):
    pages = {"": ([{"n": 1}], "b"), "b": ([], "c"), "c": ([{"n": 2}], None)}
    server = start_server(lambda request: dict(zip(("data", "next"), pages[request.query.get("c", "")], strict=True)))
    workspace.write_source(
        kind="url",
        url=server.url + "/?c=$cursor",
        rows_path="data",
        pagination={"mode": "cursor", "cursor_path": "next"},
    )
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,), (2,)]


def test_wrong_cursor_path_fails_the_fetch(workspace, start_server):
    workspace.write_source(
        **read_recipe("Cursor", start_server(serve_five_rows))
        | {"pagination": {"mode": "cursor", "cursor_path": "meta.nxt"}}
    )
    assert "`meta.nxt`" in workspace.run_command(*SYNC_ONE_DAY, exit_code=1)


def test_pagination_continues_past_understated_total(workspace, start_server):
    server = start_server(
        lambda request: {"data": [{"n": n} for n in range(5)][2 * int(request.query["p"]) :][:2], "pages": 3}
    )
    pagination = {"mode": "page", "first_page": 0, "total_count_path": "pages"}
    workspace.write_source(kind="url", url=server.url + "/?d=$date&p=$page", rows_path="data", pagination=pagination)
    workspace.run_command(*SYNC_ONE_DAY)
    assert workspace.get_rows("n") == [(n,) for n in range(5)]
    assert "5 rows on 3 pages" in workspace.run_command("check")


@pytest.mark.parametrize(
    ("query", "pagination", "body", "code"),
    [
        ("p=$page", {"mode": "page"}, {}, "PAGINATION_LOOP"),
        ("o=$offset", {"mode": "offset"}, {}, "PAGINATION_LOOP"),
        ("c=$cursor", {"mode": "cursor", "cursor_path": "next"}, {"next": "same"}, "PAGINATION_LOOP"),
        ("c=$cursor", {"mode": "cursor", "cursor_path": "next"}, {"next": {"id": 1}}, "INCOMPLETE_RESPONSE"),
        ("", {"mode": "next_url", "next_url_path": "next"}, {"next": 2}, "INCOMPLETE_RESPONSE"),
        ("", {"mode": "link_header", "total_count_path": "total"}, {"total": 2}, "INCOMPLETE_RESPONSE"),
        ("", {"mode": "link_header", "total_pages_path": "pages"}, {"pages": 2}, "INCOMPLETE_RESPONSE"),
        ("", {"mode": "link_header", "has_more_path": "more"}, {"more": True}, "INCOMPLETE_RESPONSE"),
    ],
)
def test_inconsistent_pagination_loads_nothing(workspace, start_server, query, pagination, body, code):
    server = start_server(lambda request: {"data": [{"n": 1}], **body})
    workspace.write_source(kind="url", url=f"{server.url}/?{query}", rows_path="data", pagination=pagination)
    assert code in workspace.run_command("sync", exit_code=1)
    assert workspace.get_rows() == []


def test_mode_none_loads_only_the_first_page(workspace, start_server):
    server = start_server(serve_five_rows)
    workspace.write_source(kind="url", url=server.url, rows_path="data", pagination={"mode": "none"})
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(0,), (1,)]


def test_identical_rows_across_a_page_boundary_load_after_one_restart(workspace, start_server):
    rows = [{"n": n} for n in (1, 2, 2, 3)]
    server = start_server(lambda request: rows[int(request.query["o"]) :][:2])
    workspace.write_source(kind="url", url=server.url + "/?o=$offset", pagination={"mode": "offset"})
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,), (2,), (2,), (3,)]
    assert [request.query["o"] for request in server.requests] == ["0", "2", "0", "2", "4"]
