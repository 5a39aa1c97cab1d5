"""Creates the sample workspace and runs its mock servers."""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import openpyxl

from ingest_platform.concurrency import start_thread
from ingest_platform.demo.mailbox import SENDER, FakeGmail
from ingest_platform.demo.partner import PartnerApi
from ingest_platform.demo.reports import SOURCE_TEMPLATE, ReportApi
from ingest_platform.demo.sample_data import CAMPAIGNS, generate_affiliate_report, generate_sales
from ingest_platform.errors import Code, SettingsError
from ingest_platform.models.delivery import get_utc_now

SPREADSHEET = "Shop sales.xlsx"

_MARKER_FILE_NAME = ".demo"
_DAY_COUNT = 180
_JOB_SECONDS = 0.3
_INITIAL_REPORT_COUNT = 7
_LATER_REPORT_COUNT = 20
_SECONDS_BETWEEN_REPORTS = 60

_SETTINGS_TEMPLATE = """\
connections:
  partner:
    kind: token
    url: {api}/token
    form: {{grant_type: client_credentials, client_id: demo, client_secret: "${{env:PARTNER_SECRET}}"}}
  reports: {mailbox}

blends:
  spend_vs_sales:
    join: full
    sources:
      ads: {{day: _date, campaign: campaign_name}}
      sales: {{day: Day, campaign: Campaign}}
    ratios: {{roas: Revenue / spend}}
"""
_SOURCE_TEMPLATES = {
    "ads": """\
kind: url
description: Daily results by campaign and device, from the advertising API.
url: {api}/report?day=$date&page=$page
connection: partner
headers: {{Authorization: Bearer $token}}
rows_path: data
pagination: {{mode: page, total_count_path: meta.total}}
ratios: {{ctr: clicks / impressions, cpc: spend / clicks}}
""",
    "affiliates": """\
kind: email
description: The affiliate network's daily report, a German CSV sent by email.
connection: reports
senders: [{sender}]
subject: Partnerbericht
replace_by: [Datum]
date_column: Datum
""",
    "sales": """\
kind: upload
description: The shop's hand-made sales spreadsheet.
unique_key: [Day, Campaign]
date_column: Day
""",
    "channels": """\
kind: sql
description: Spend and clicks of every channel in one table, recomputed whenever an input changes.
query: |
  select _date as day, channel, spend, clicks from ads
  union all
  select Datum, 'affiliate', Provision, Klicks from affiliates
date_column: day
ratios: {{cpc: spend / clicks}}
""",
}


@contextmanager
def serve_sample_workspace(root: Path) -> Iterator[None]:
    """Recreate the workspace in `root`. Serve its API and mailbox, and add new reports, until the block ends."""
    _reset_directory(root)
    stopped = threading.Event()
    with PartnerApi() as api, ReportApi(_JOB_SECONDS) as report_api, FakeGmail() as mailbox:
        values = {"api": api.url, "mailbox": json.dumps(mailbox.create_connection(root)), "sender": SENDER}
        (root / "ingest.yaml").write_text(_SETTINGS_TEMPLATE.format(**values))
        (root / ".env").write_text(f"PARTNER_SECRET={api.client_secret}\n")
        for name, text in _SOURCE_TEMPLATES.items():
            (root / "sources" / f"{name}.yaml").write_text(text.format(**values))
        client_source = SOURCE_TEMPLATE.format(api=report_api.url, accounts="[acme, globex]", day_count=60)
        (root / "sources" / "client_ads.yaml").write_text(client_source)
        today = get_utc_now().date()
        _write_spreadsheet(root / SPREADSHEET, [today - timedelta(days_ago) for days_ago in range(_DAY_COUNT, 0, -1)])

        def send_report(days_ago: int, hours_ago: int = 0) -> None:
            day = today - timedelta(days_ago)
            files = {f"bericht-{day}.csv": generate_affiliate_report(day)}
            mailbox.add_message(
                files, subject=f"Partnerbericht {day}", arrived=get_utc_now() - timedelta(hours=hours_ago)
            )

        def send_later_reports() -> None:
            for days_ago in range(_LATER_REPORT_COUNT, 0, -1):
                if not stopped.wait(_SECONDS_BETWEEN_REPORTS):
                    send_report(days_ago)

        for age_days in range(_INITIAL_REPORT_COUNT, 0, -1):
            send_report(_LATER_REPORT_COUNT + age_days, hours_ago=24 * age_days)
        start_thread(send_later_reports, "demo-reports")
        try:
            yield
        finally:
            stopped.set()


def _reset_directory(root: Path) -> None:
    if (root / _MARKER_FILE_NAME).exists():
        shutil.rmtree(root / "data", ignore_errors=True)
    elif root.exists() and any(root.iterdir()):
        cause = "the directory is not empty and was not created by `ingest demo`."
        raise SettingsError(Code.INVALID_USAGE, cause, str(root), "Pass a new or empty directory.")
    for directory in "sources", "inbox/sales":
        (root / directory).mkdir(parents=True, exist_ok=True)
    (root / _MARKER_FILE_NAME).write_text(
        "`ingest demo` empties data/ and rewrites its own files each time it starts.\n"
    )


def _write_spreadsheet(path: Path, days: list[date]) -> None:
    rows = [(day, campaign.name, *generate_sales(campaign, day)) for day in days for campaign in CAMPAIGNS]
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Sales")
    total_row = "Total", None, sum(row[2] for row in rows), sum(row[3] for row in rows)
    for row in ["Shop sales by campaign"], [], ["Day", "Campaign", "Orders", "Revenue"], *rows, total_row:
        sheet.append(row)
    workbook.save(path)
