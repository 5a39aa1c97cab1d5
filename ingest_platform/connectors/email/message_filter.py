"""Matches emails, and their attachments or links, against a source's settings."""

from copy import replace
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import Message
from typing import Literal

import msgspec

from ingest_platform.clients import mime
from ingest_platform.clients.mailbox import Envelope
from ingest_platform.config.email import EmailSource
from ingest_platform.connectors.email.attachments import Attachment, iter_attachments
from ingest_platform.connectors.email.links import find_report_links
from ingest_platform.connectors.email.verification import SenderVerifier
from ingest_platform.formats.registry import select_primary_names
from ingest_platform.models.delivery import PARTITION_TIME_FORMAT, build_partition_key
from ingest_platform.names import format_count
from ingest_platform.redaction import truncate_redacted

_RECIPIENT_HEADERS = ("To", "Cc", "Bcc", "Delivered-To", "X-Original-To", "Envelope-To", "X-Forwarded-To", "Resent-To")


class MessageMatch(msgspec.Struct, frozen=True):
    """The result of matching one email. It is cached, so its JSON keys are fixed and it holds no (secret) URL."""

    locator: str
    id: str
    arrived_at: datetime = msgspec.field(name="arrived")
    origin: str
    mismatch_reason: str | None = msgspec.field(default=None, name="mismatch")
    verification_failure: str | None = msgspec.field(default=None, name="doubt")
    content_summary: str | None = msgspec.field(default=None, name="files")
    """The matching file names or the link count. None until the content has been matched."""
    skip_kind: Literal["no_data_file", "filenames", "superseded"] | None = None
    """Set with `mismatch_reason` if the headers match and the email has files or links, of which none loads."""

    @property
    def is_loadable(self) -> bool:
        return not self.mismatch_reason and not self.verification_failure

    @property
    def partition(self) -> str:
        subject = self.origin.rpartition('" from ')[0]
        return build_partition_key(subject, self.arrived_at, self.id)

    def __str__(self) -> str:
        if self.mismatch_reason:
            outcome = f"skipped: {self.mismatch_reason}"
        elif self.verification_failure:
            outcome = f"sender unverified: {self.verification_failure}"
        else:
            outcome = f"matches: {self.content_summary}"
        return f"{self.arrived_at:%Y-%m-%d %H:%M} {self.origin}: {outcome}"


def parse_arrival_time(partition: str) -> datetime | None:
    """Return None if `partition` is not a `MessageMatch.partition`."""
    time_text = " ".join(partition.split(" ")[-3:-1])
    try:
        return datetime.strptime(time_text, PARTITION_TIME_FORMAT).replace(tzinfo=UTC)
    except ValueError:
        return None


@dataclass(frozen=True)
class MessageFilter:
    source: EmailSource
    recipient: str | None
    verifier: SenderVerifier

    def get_key(self, match: MessageMatch) -> str:
        """Return the email's ledger key, whose prefix records the `delivery` mode."""
        return f"{self.source.delivery}:{match.id}"

    def match_headers(self, locator: str, envelope: Envelope) -> MessageMatch:
        headers = envelope.headers
        subject = mime.decode_header_text(headers.get("Subject", ""))
        try:
            senders = mime.get_addresses(headers, "From")
            mismatch_reason = self._get_header_mismatch(senders, subject, headers)
        except RecursionError:
            senders = []
            mismatch_reason = "its address headers cannot be parsed"
        sender_text = truncate_redacted(mime.decode_header_text(", ".join(senders))) or "nobody"
        origin = f'"{truncate_redacted(subject, 120)}" from {sender_text}'
        match = MessageMatch(locator, envelope.id, envelope.arrived_at, origin, mismatch_reason)
        if mismatch_reason or not self.source.verify_sender:
            return match
        return replace(match, verification_failure=self.verifier.get_failure(senders[0], headers))

    def match_content(self, match: MessageMatch, message: Message) -> MessageMatch:
        """Return `match` with either `content_summary` or `mismatch_reason` set."""
        if self.source.delivery == "link":
            link_count = len(self.select_links(message))
            if link_count == 0:
                return replace(match, mismatch_reason="no link is to a data file or matches `link_pattern`")
            return replace(match, content_summary=format_count(link_count, "link"))
        if selected_attachments := self.select_attachments(message):
            return replace(match, content_summary=_format_file_names(selected_attachments))
        attachments = list(iter_attachments(message))
        if not attachments:
            return replace(match, mismatch_reason="it has no attachment")
        names = _format_file_names(attachments)
        if any(attachment.is_data for attachment in attachments):
            return replace(match, mismatch_reason=f"no attachment matches `filenames`: {names}", skip_kind="filenames")
        return replace(match, mismatch_reason=f"no attachment is a data file: {names}", skip_kind="no_data_file")

    def select_attachments(self, message: Message) -> list[Attachment]:
        attachments = [
            attachment
            for attachment in iter_attachments(message)
            if attachment.is_data and self._matches_file_name(attachment.name)
        ]
        names = select_primary_names((attachment.name for attachment in attachments), self.source.format)
        return [attachment for attachment in attachments if attachment.name in names]

    def select_links(self, message: Message) -> list[str]:
        return find_report_links(message, self.source.link_pattern)

    def _matches_file_name(self, name: str) -> bool:
        substrings = self.source.filenames
        return not substrings or any(_contains_text(name, substring) for substring in substrings)

    def _get_header_mismatch(self, senders: list[str], subject: str, headers: Message) -> str | None:
        if len(senders) != 1:
            return f"its From header has {len(senders)} addresses instead of 1"
        sender_domain = f"@{senders[0].rpartition('@')[2]}"
        if senders[0] not in self.source.senders and sender_domain not in self.source.senders:
            return "the sender is not in `senders`"
        if self.source.subject and not _contains_text(subject, self.source.subject):
            return f"the subject does not contain {self.source.subject!r}"
        if self.recipient and self.recipient not in mime.get_addresses(headers, *_RECIPIENT_HEADERS):
            return f"it was not sent to {self.recipient}"
        return None


def _contains_text(text: str, substring: str) -> bool:
    """Compare case-insensitively, after normalizing `substring` as header text is normalized."""
    return mime.decode_header_text(substring).casefold() in text.casefold()


def _format_file_names(attachments: list[Attachment]) -> str:
    return truncate_redacted(", ".join(attachment.name for attachment in attachments), 200)
