import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest_platform.config.environment import Environment
from ingest_platform.config.url import RequestSettings
from ingest_platform.connectors.url.template import RequestTemplate
from ingest_tests.support.servers import find_free_port
from ingest_tests.support.url_sources import SYNC_ONE_DAY


def test_placeholder_values_are_escaped_for_their_context(workspace, start_server):
    server = start_server(lambda request: [])
    account = 'a&b "c"/d'
    workspace.write_source(
        kind="url",
        url=server.url + "/$account?a=$account&from=$date&$filter=$$date&x=$pageSize",
        method="put",
        body='{"account": "$account", "until": "$plusOneDate"}',
        accounts=[account],
        timezone="Asia/Seoul",
        request_date_format="yyyy-MM-dd'T'HH:mmxxx",
    )
    workspace.run_command(*SYNC_ONE_DAY)
    (request,) = server.requests
    assert (request.method, request.path) == ("PUT", "/a%26b%20%22c%22%2Fd")
    assert request.query == {"a": account, "from": "2026-02-28T00:00+09:00", "$filter": "$date", "x": "$pageSize"}
    assert json.loads(request.body) == {"account": account, "until": "2026-03-01T00:00+09:00"}


@given(st.text("$date{}:ncursoT?&=/ ", max_size=20).filter(lambda text: "${" not in text), st.text(max_size=8))
def test_json_placeholder_value_round_trips(text, value):
    settings = RequestSettings.model_validate({"url": "http://host/" + text, "json": [text, "$account"]})
    request = RequestTemplate(settings, Environment(Path("none"))).render_request({"account": value})
    assert json.loads(request.body)[1] == value


@pytest.mark.parametrize("placeholder", ["{date}", "$Date", "${date}", "{{ date }}", "$date&key=${API_KEY}"])
def test_mistyped_placeholder_is_rejected(workspace, placeholder):
    workspace.write_source(kind="url", url=f"http://127.0.0.1:{find_free_port()}/?day={placeholder}")
    assert "; write $" in workspace.run_command("check", exit_code=2)


@pytest.mark.parametrize(
    ("settings", "expected_name"),
    [
        ({"url": "/?day=$day&n=1"}, "date"),
        ({"url": "/$dte/report"}, "date"),
        ({"url": "/$daet.csv"}, "date"),
        ({"url": "/?from=$start_date"}, "date"),
        ({"url": "/?from=$date&to=$end_date"}, "endDate"),
        ({"url": "/?p=$Page"}, "page"),
        ({"url": "/", "json": {"ranges": [{"start": "$startDate"}]}}, "date"),
        ({"url": "/", "form": {"day": "$day"}}, "date"),
    ],
)
def test_misspelled_placeholder_as_whole_value_is_rejected(workspace, settings, expected_name):
    workspace.write_source(kind="url", **settings | {"url": f"http://127.0.0.1:{find_free_port()}{settings['url']}"})
    assert f"; write ${expected_name}," in workspace.run_command("check", exit_code=2)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/Orders/$count?$top=5&$filter=x&$from=1", None),
        ("/Patient/$validate/$value?day=$$day", None),
        ("/", {"query": "query($day: Date) { rows(day: $day) }"}),
        ("/", {"pipeline": [{"$group": {"_id": "$day"}}]}),
    ],
)
def test_dollar_words_of_other_query_languages_are_accepted(workspace, path, body):
    workspace.write_source(kind="url", url="http://127.0.0.1" + path, json=body)
    assert not workspace.open_workspace().read_source("feed").placeholders
