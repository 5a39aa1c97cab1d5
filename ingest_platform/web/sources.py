"""The read-only views of sources and loads, and undo."""

import math
from typing import Any, NamedTuple
from uuid import uuid4

from starlette.exceptions import HTTPException
from starlette.responses import Response

from ingest_platform.config.source import Source
from ingest_platform.models.load import Load
from ingest_platform.pipeline.health import get_source_health
from ingest_platform.pipeline.pipeline import Pipeline
from ingest_platform.warehouse.grid import GridQuery, read_grid_page
from ingest_platform.warehouse.reader import WarehouseReader
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.web.context import RequestContext
from ingest_platform.web.job_views import start_job
from ingest_platform.web.jobs import Job

_STATE_ORDER = ("broken", "attention", "ok", "empty")
_PAGE_SIZE = 50
_MAX_PAGE_NUMBER_LENGTH = 9


class Pagination(NamedTuple):
    page_number: int
    page_count: int

    @property
    def offset(self) -> int:
        return (self.page_number - 1) * _PAGE_SIZE


def show_overview(context: RequestContext) -> Response:
    workspace = context.workspace
    search = context.params.get("q", "").strip()
    reports = sorted(get_source_health(workspace), key=lambda report: _STATE_ORDER.index(report.state))
    sources = workspace.read_sources()
    descriptions = {name: source.description for name, source in sources.items() if isinstance(source, Source)}
    blends = {name: _list_blend_members(document) for name, document in workspace.settings.blends.items()}
    return context.render_template(
        "overview.html",
        search=search,
        all_reports=reports,
        reports=[item for item in reports if _matches(search, item.source, item.kind, descriptions.get(item.source))],
        descriptions=descriptions,
        blends={name: members for name, members in blends.items() if _matches(search, name, "blend", *members)},
    )


def show_rows(context: RequestContext) -> Response:
    header = read_source_header(context)
    name = header["source"].name
    params = context.params
    pagination = _parse_pagination(context, header["report"].rows)
    is_descending = params.get("order") == "desc"
    query = GridQuery(params.get("q", ""), params.get("sort"), is_descending, pagination.page_number, _PAGE_SIZE)
    with WarehouseReader(context.workspace).connect() as connection:
        fields = LoadRepository(connection).list_fields(name)
        page = read_grid_page(connection, name, query) if header["report"].rows else None
    return context.render_template(
        "source_rows.html", **header, query=query, page=page, fields=fields, is_saved="saved" in params
    )


def show_history(context: RequestContext) -> Response:
    header = read_source_header(context)
    history = WarehouseReader(context.workspace).read_history(header["source"].name)
    loads = sorted(history, key=lambda load: load.sort_key, reverse=True)
    pagination = _parse_pagination(context, len(loads))
    page = loads[pagination.offset : pagination.offset + _PAGE_SIZE]
    return context.render_template("source_history.html", **header, loads=page, pagination=pagination)


def show_load(context: RequestContext) -> Response:
    with WarehouseReader(context.workspace).connect() as connection:
        repository = LoadRepository(connection)
        load = _get_load(context, repository)
        pagination = _parse_pagination(context, repository.count_rejects(load.load_id))
        rejected_rows = repository.list_rejects(load.load_id, _PAGE_SIZE, pagination.offset)
    return context.render_template("load.html", load=load, rejected_rows=rejected_rows, pagination=pagination)


def undo_load(context: RequestContext) -> Response:
    with WarehouseReader(context.workspace).connect() as connection:
        load = _get_load(context, LoadRepository(connection))
    url = f"/loads/{load.load_id}"

    def run_undo(job: Job, pipeline: Pipeline) -> str:
        job.begin_step("Removing its rows and restoring the replaced ones")
        pipeline.undo_load(load.load_id)
        return url

    return start_job(context, Job(uuid4(), f"Undoing load {load.load_id} of {load.source}", load.source, url), run_undo)


def read_source_header(context: RequestContext) -> dict[str, Any]:
    """Return the variables of source_base.html."""
    source = context.workspace.read_source(context.path_params["name"])
    (report,) = get_source_health(context.workspace, [source.name])
    return {"source": source, "report": report}


def _get_load(context: RequestContext, repository: LoadRepository) -> Load:
    load = repository.get_load(context.path_params["load_id"])
    if load is None:
        raise HTTPException(404)
    return load


def _list_blend_members(document: Any) -> list[str]:
    """`document` is not validated, so that an invalid blend is listed too."""
    members = document.get("sources") if isinstance(document, dict) else None
    return list(members) if isinstance(members, dict) else []


def _matches(search: str, *texts: str | None) -> bool:
    content = " ".join(filter(None, texts)).casefold()
    return all(word in content for word in search.casefold().split())


def _parse_pagination(context: RequestContext, item_count: int) -> Pagination:
    """Return the page that the `page` parameter selects, clamped to the existing pages."""
    page_count = max(1, math.ceil(item_count / _PAGE_SIZE))
    raw_page = context.params.get("page", "")[:_MAX_PAGE_NUMBER_LENGTH]
    page_number = int(raw_page) if raw_page.isdecimal() else 1
    return Pagination(min(max(page_number, 1), page_count), page_count)
