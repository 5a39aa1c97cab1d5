"""Views that edit, rename and delete a source."""

from dataclasses import replace
from urllib.parse import urlencode
from uuid import uuid4

from starlette.responses import Response

from ingest_platform.errors import Code, SettingsError
from ingest_platform.pipeline.pipeline import Pipeline
from ingest_platform.pipeline.settings_draft import SettingsDraft
from ingest_platform.pipeline.source_lifecycle import check_unused_name, list_dependents
from ingest_platform.warehouse.reader import WarehouseReader
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.web.context import RequestContext
from ingest_platform.web.job_views import start_job
from ingest_platform.web.jobs import Job
from ingest_platform.web.settings_form import SettingsForm, parse_settings_form
from ingest_platform.web.simulation import simulate_draft
from ingest_platform.web.sources import read_source_header
from ingest_platform.web.upload_matching import normalize_source_name


def show_settings(context: RequestContext) -> Response:
    return _render_settings(context, _parse_form(context))


def save_settings(context: RequestContext) -> Response:
    form = _parse_form(context)
    if form.error or form.pending_method:
        return _render_settings(context, form, 400)
    name = form.draft.name

    def rebuild_table(job: Job, pipeline: Pipeline) -> str:
        job.begin_step("Reading every file again")
        form.draft.save(pipeline, rebuild=True)
        return f"/sources/{name}?saved=yes"

    return start_job(context, Job(uuid4(), f"Rebuilding {name}", name, _build_url(form)), rebuild_table)


def rename_source(context: RequestContext) -> Response:
    form = _parse_form(context)
    name = form.draft.name
    new_name = normalize_source_name(context.params.get("new_name", ""))
    try:
        check_unused_name(context.workspace, new_name)
    except SettingsError as error:
        return _render_settings(context, replace(form, error=error), 400)

    def run_rename(job: Job, pipeline: Pipeline) -> str:
        pipeline.rename_source(name, new_name)
        return f"/sources/{new_name}"

    return start_job(context, Job(uuid4(), f"Renaming {name}", name, _build_url(form)), run_rename)


def delete_source(context: RequestContext) -> Response:
    form = _parse_form(context)
    name = form.draft.name
    if context.params.get("confirmation", "").strip() != name:
        error = SettingsError(Code.INVALID_USAGE, f"to delete this source, type its name exactly: {name}.")
        return _render_settings(context, replace(form, error=error), 400)

    def run_delete(job: Job, pipeline: Pipeline) -> str:
        pipeline.delete_source(name)
        return "/"

    return start_job(context, Job(uuid4(), f"Deleting {name}", name, _build_url(form)), run_delete)


def _parse_form(context: RequestContext) -> SettingsForm:
    draft = SettingsDraft.read(context.workspace, context.path_params["name"])
    return parse_settings_form(context.workspace, draft, context.params)


def _build_url(form: SettingsForm) -> str:
    query = f"?{urlencode({'changes': form.encoded_changes})}" if form.draft.patch else ""
    return f"/sources/{form.draft.name}/settings{query}"


def _render_settings(context: RequestContext, form: SettingsForm, status_code: int = 200) -> Response:
    workspace = context.workspace
    name = form.draft.name
    with WarehouseReader(workspace).connect() as connection:
        repository = LoadRepository(connection)
        fields = repository.list_fields(name)
        schema = repository.get_source_record(name).schema
    result = simulate_draft(workspace, form.draft, rebuild=True) if form.draft.patch else None
    if result and not result.error:
        fields = result.fields
        schema = result.schema
    return context.render_template(
        "source_settings.html",
        status_code,
        **read_source_header(context),
        form=form,
        form_url=_build_url(form),
        result=result,
        fields=fields,
        sql_types={column.name: column.physical_type.sql for column in schema.columns},
        dependents=list_dependents(workspace, name),
    )
