"""Each response is either complete or not, and is classified in both directions without `pagination`."""

import re

import pytest
import yaml

from ingest_tests.support.servers import MockResponse
from ingest_tests.support.url_sources import SYNC_ONE_DAY

ROWS = [{"id": "a", "spend": 10}, {"id": "b", "spend": 20}]
CSV = "id,spend\na,10\nb,20\n"


def wrap_rows(**envelope):
    return {"data": ROWS, **envelope}


def sync_responses(workspace, start_server, responses, exit_code=0, **settings):
    """Sync one account for each response, and return the load of each."""
    server = start_server(lambda request: responses[int(request.query["a"])])
    url = server.url + "/?a=$account&d=$date"
    workspace.write_source(kind="url", url=url, accounts=list(range(len(responses))), **settings)
    workspace.run_command(*SYNC_ONE_DAY, exit_code=exit_code)
    return workspace.run_sql("select error_code, error, rows_loaded from _ingest.loads order by account::int")


def assert_all_fail(workspace, start_server, responses, code, **settings):
    loads = sync_responses(workspace, start_server, responses, exit_code=1, **settings)
    assert [response for response, load in zip(responses, loads, strict=True) if load[0] != code] == []
    return [error for _, error, _ in loads]


def test_signs_of_more_rows_fail(workspace, start_server):
    envelopes = [
        {"total": 3},
        {"total": "5"},
        {"total": 30, "page": 1, "per_page": 2, "total_pages": 15},
        {"rowCount": 25_000, "metadata": {"currencyCode": "USD"}},
        {"count": 245},
        {"@odata.count": 9},
        {"page_info": {"total_page": 2}},
        {"meta": {"last_page": 4}},
        {"pageInfo": {"hasNextPage": True, "endCursor": "x"}},
        {"continuationToken": "x"},
        {"offset": "itr1/rec2"},
        {"cursor": "x"},
        {"isLast": False},
        {"done": False},
        {"incomplete_results": True},
        {"links": [{"rel": "self", "href": "/1"}, {"rel": "next", "href": "/2"}]},
        {"_links": {"next": {"href": "/2"}}},
        {"paging": {"next": {"after": "x"}}},
        {"LastEvaluatedKey": {"id": {"S": "b"}}},
    ]
    headers = [
        {"X-Total-Count": 5},
        {"X-WP-TotalPages": 2},
        {"X-Pagination-Page-Count": 2},
        {"X-Pagination": '{"TotalCount": 9}'},
        {"X-Next-Page": 2},
        {"Content-Range": "items 0-1/5"},
        {"Link": '</1>; rel=prev, </a;b,c>; t="x=, y"; REL="Next last"'},
    ]
    responses = [wrap_rows(**envelope) for envelope in envelopes]
    responses += [MockResponse(wrap_rows(), headers=header) for header in headers]
    responses += [MockResponse(wrap_rows(), 206), MockResponse({"data": []}, 202), {"data": [], "total": 4}]
    responses += [MockResponse(wrap_rows(), 206, {"Content-Range": "bytes 0-61/900"}), {"data": [{}]}]
    assert_all_fail(workspace, start_server, responses, "INCOMPLETE_RESPONSE", rows_path="data")


def test_complete_json_responses_load(workspace, start_server):
    envelopes = [
        {"total": 2, "total_pages": 1, "has_more": False, "next": None, "errors": [], "error": None},
        {"total": 30},
        {"total": 99.5},
        {"total": "45.00"},
        {"total": 4500, "currency": "EUR"},
        {"summary": {"total": 77, "count": 9}},
        {"paging": {"start": 0, "count": 10, "links": []}},
        {"paging": {"cursors": {"before": "a", "after": "b"}}},
        {"pageInfo": {"hasNextPage": False, "endCursor": "x"}},
        {"next_page": "/2", "end_of_stream": True},
        {"next_offset": 2, "total_count": 2},
        {"response_metadata": {"next_cursor": ""}, "ok": True},
        {"links": {"self": "/1", "next": "/1"}, "nextSyncToken": "x"},
        {"after": "2026-02-27", "offset": "+09:00", "next_update": "soon"},
        {"error": {"code": "ok", "message": "", "log_id": "7"}, "code": 0, "message": "OK"},
        {"users": {"nodes": [{"id": 1}], "totalCount": 50, "pageInfo": {"hasNextPage": True}}},
        {"campaign": {"status": "failed", "error": "paused"}},
        {"data": [{"id": "a", "spend": 1, "error": None}, {"id": "b", "spend": 2, "error": "rate limit"}]},
    ]
    responses = [wrap_rows(**envelope) for envelope in envelopes]
    responses.append(MockResponse(wrap_rows(), 206, {"Content-Range": "0-1/2"}))
    responses.append(MockResponse(wrap_rows(), headers={"X-Total-Count": 2, "X-Next-Page": "", "Retry-After": 1}))
    responses.append(MockResponse(wrap_rows(), headers={"Link": '</1>; rel="prev"; title="rel=next"'}))
    loads = sync_responses(workspace, start_server, responses, rows_path="data")
    assert {row_count for *_, row_count in loads} == {2}


def test_json_errors_are_quoted(workspace, start_server):
    responses = [
        wrap_rows(errors=[{"message": "E42"}]),
        wrap_rows(error={"code": 17, "message": "E42"}),
        wrap_rows(success=False, message="E42"),
        wrap_rows(status="OVER_QUERY_LIMIT", error_message="E42"),
        wrap_rows(meta={"error": "E42"}),
        {"data": [], "code": 40100, "message": "E42"},
        {"data": None, "message": "Rate limit E42"},
        {"data": [], "status": "processing", "message": "E42"},
        {"data": [{"errorCode": "LIMIT", "message": "E42"}]},
        {"data": [*ROWS, *ROWS, {"error": "E42"}]},
    ]
    errors = assert_all_fail(workspace, start_server, responses, "ERROR_RESPONSE", rows_path="data")
    assert all("E42" in error for error in errors)


def test_text_errors_are_quoted(workspace, start_server):
    responses = [
        "Error: E42\nPlease wait\n",
        "Rate limit exceeded (E42)",
        "error,message\n429,E42\n",
        "status;message\nerror;E42\n",
        CSV + "ERROR: E42\n",
        CSV + "ERROR: E42",
        CSV + '"Error 500: E42",\n',
        CSV + "\n# Results were truncated by E42\n",
        CSV + "Code: 241. DB::Exception: E42, retry\n",
        "id,name\na,x\nb,y\nFatal error: E42\n",
        '{"id": "a"}\n{"id": "b"}\n{"error": "E42"}\n',
    ]
    errors = assert_all_fail(workspace, start_server, responses, "ERROR_RESPONSE")
    assert all("E42" in error for error in errors)


def test_text_that_mentions_errors_loads(workspace, start_server):
    responses = [
        CSV + "Errors: 0\n",
        CSV + "\nValues are truncated to two decimals.\n",
        "id,spend\na,10\nError: 404 page,20\n",
        "id,spend,error\na,10,\nb,20,ERROR: timed out\n",
        "Rate limit report\n\n" + CSV,
        MockResponse(CSV, headers={"X-Total-Count": 2}),
    ]
    assert {row_count for *_, row_count in sync_responses(workspace, start_server, responses)} == {2}


@pytest.mark.parametrize("settings", [{"pagination": {"mode": "none"}}, {"ignore_paths": ["meta", "X-Total-Count"]}])
def test_explicit_setting_accepts_signs_of_more_rows(workspace, start_server, settings):
    response = MockResponse(wrap_rows(meta={"total": 9, "next": "x"}), headers={"X-Total-Count": 9})
    assert sync_responses(workspace, start_server, [response], rows_path="data", **settings) == [(None, None, 2)]


@pytest.mark.parametrize(
    "build_envelope",
    [
        lambda index: {"rowCount": 3},
        lambda index: {"meta": {"total_pages": 3}},
        lambda index: {"pageInfo": {"hasNextPage": index < 2, "endCursor": f"c{index}"}},
        lambda index: {"has_more": index < 2},
        lambda index: {"@odata.nextLink": f"/?cursor=c{index}"} if index < 2 else {},
        lambda index: {
            "links": [{"rel": "prev"}] * index + [{"rel": "next", "href": f"?cursor=c{index}"}][: 2 - index]
        },
    ],
)
def test_suggested_pagination_loads_every_row(workspace, start_server, build_envelope):
    def handle_request(request):
        query = request.query
        index = int(query.get("offset", 0)) + int(query.get("page", 1)) - 1 + int(query.get("cursor", "c-1")[1:]) + 1
        return {"data": [{"id": f"c{index}"}], **build_envelope(index)}

    url = start_server(handle_request).url
    workspace.write_source(kind="url", url=url, rows_path="data")
    output = workspace.run_command("sync", exit_code=1)
    suggestion = yaml.safe_load(re.search("`(pagination: .*?)`", output)[1])
    if placeholder := re.search(r"send \$(\w+)", output):
        url += f"/?{placeholder[1]}=${placeholder[1]}"
    workspace.write_source(kind="url", url=url, rows_path="data", **suggestion)
    workspace.run_command("sync")
    assert workspace.get_rows("id") == [("c0",), ("c1",), ("c2",)]


def test_indexed_batch_suggests_wildcard_that_checks_every_batch(workspace, start_server):
    batches = [{"results": ROWS[:1]}, {"results": ROWS[1:]}, {"summaryRow": {"spend": 30}}]
    url = start_server(lambda request: batches).url
    workspace.write_source(kind="url", url=url, rows_path="0.results")
    suggestion = re.search('`(rows_path: ".*?)`', workspace.run_command("sync", exit_code=1))[1]
    workspace.write_source(kind="url", url=url, **yaml.safe_load(suggestion))
    workspace.run_command("sync")
    batches[1:] = [{"error": {"message": "E42"}}]
    assert "E42" in workspace.run_command("sync", exit_code=1)
    assert workspace.get_rows("spend") == [(10,), (20,)]


@pytest.mark.parametrize(
    ("row_count", "query", "command"), [(1, "", "sync"), (3, "&d=$date", "sync"), (3, "", "check"), (3, "", "sync")]
)
def test_api_that_counts_pages_from_zero_is_detected(workspace, start_server, row_count, query, command):
    rows = [{"n": n} for n in range(row_count)]
    url = start_server(lambda request: rows[int(request.query["p"]) :][:1]).url + "/?p=$page" + query
    workspace.write_source(kind="url", url=url, backfill_days=1, pagination={"mode": "page"})
    suggestion = re.search("`(pagination: .*?)`", workspace.run_command(command, exit_code=1))[1]
    workspace.write_source(kind="url", url=url, backfill_days=1, **yaml.safe_load(suggestion))
    workspace.run_command("sync")
    assert len(workspace.get_rows()) == row_count


@pytest.mark.parametrize("ids", [range(5), range(1, 6), range(100, 105), "abcde", [7, 8, 1, 9, 4]])
def test_full_list_that_counts_pages_from_zero_loads_no_partial_list(workspace, start_server, ids):
    rows = [{"n": n} for n in ids]
    url = start_server(lambda request: rows[2 * int(request.query["p"]) :][:2]).url + "/?p=$page"
    workspace.write_source(kind="url", url=url, pagination={"mode": "page"})
    assert "first_page: 0" in workspace.run_command("sync", exit_code=1)
    assert workspace.run_sql("select error_code from _ingest.loads") == [("INCOMPLETE_RESPONSE",)]


@pytest.mark.parametrize(("ids", "probe_count"), [(range(5), 0), (range(1, 6), 0), ("abcde", 1), ([1, 2, 1, 2, 1], 1)])
def test_full_list_is_probed_unless_its_rows_are_numbered_from_the_start(workspace, start_server, ids, probe_count):
    rows = [{"n": n, "name": f"row {index}"} for index, n in enumerate(ids)]
    server = start_server(lambda request: rows[2 * max(int(request.query["p"]) - 1, 0) :][:2])
    workspace.write_source(kind="url", url=server.url + "/?p=$page", pagination={"mode": "page"})
    workspace.run_command("sync")
    assert len(workspace.get_rows()) == 5
    assert [request.query["p"] for request in server.requests].count("0") == probe_count


@pytest.mark.parametrize("page_zero", [ROWS[:1], ROWS, [], MockResponse("no", 400), MockResponse("no", 500)])
def test_api_that_counts_pages_from_one_is_probed_once(workspace, start_server, page_zero):
    pages = [page_zero, ROWS[:1], ROWS[1:], []]
    server = start_server(lambda request: pages[int(request.query["p"])])
    workspace.write_source(
        kind="url", url=server.url + "/?d=$date&p=$page", pagination={"mode": "page"}, backfill_days=3
    )
    workspace.run_command("sync")
    assert len(workspace.get_rows()) == 6
    assert len({request.target for request in server.requests if request.query["p"] == "0"}) == 1


def test_fields_of_parent_records_do_not_describe_the_response(workspace, start_server):
    response = {"orders": [{"total": 500, "status": "failed", "error": "declined", "items": ROWS}]}
    assert sync_responses(workspace, start_server, [response], rows_path="orders.*.items") == [(None, None, 2)]


def test_failed_shards_and_prefixed_statuses_are_errors(workspace, start_server):
    responses = [wrap_rows(_shards={"total": 5, "failed": 1}), {"data": [], "request_status": "ERROR"}]
    assert_all_fail(workspace, start_server, responses, "ERROR_RESPONSE", rows_path="data")


def test_successful_shards_and_prefixed_statuses_load(workspace, start_server):
    responses = [wrap_rows(_shards={"total": 5, "failed": 0}), wrap_rows(request_status="SUCCESS")]
    assert sync_responses(workspace, start_server, responses, rows_path="data") == [(None, None, 2)] * 2


def test_accept_rule_overrides_signs_of_more_rows_in_matching_responses_only(workspace, start_server):
    server = start_server(lambda request: wrap_rows(kind=request.query["a"], total=50, has_more=True))
    workspace.write_source(
        kind="url",
        url=server.url + "/?a=$account&d=$date",
        accounts=["all", "top"],
        rows_path="data",
        responses=[{"match": {"kind": "top"}, "action": "accept"}],
    )
    workspace.run_command(*SYNC_ONE_DAY, exit_code=1)
    codes = workspace.run_sql("select error_code from _ingest.loads order by account")
    assert codes == [("INCOMPLETE_RESPONSE",), (None,)]


def test_accept_rule_still_follows_pagination(workspace, start_server):
    pages = {None: wrap_rows(next="b", errors=["partial"]), "b": {"data": [{"id": "c", "spend": 5}]}}
    server = start_server(lambda request: pages[request.query.get("c")])
    workspace.write_source(
        kind="url",
        url=server.url + "/?d=$date&c=$cursor",
        rows_path="data",
        pagination={"mode": "cursor", "cursor_path": "next"},
        responses=[{"status": 200, "action": "accept"}],
    )
    workspace.run_command(*SYNC_ONE_DAY)
    assert workspace.get_rows("spend") == [(5,), (10,), (20,)]
