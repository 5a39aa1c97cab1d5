"""Turns local files into deliveries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from ingest_platform.errors import Code, DeliveryRejectedError, IngestError, SettingsError
from ingest_platform.models.delivery import Delivery, build_partition_key, get_utc_now
from ingest_platform.names import format_list
from ingest_platform.storage.blob_store import BlobStore


def check_is_file(path: Path) -> None:
    if path.is_dir():
        raise SettingsError(Code.INVALID_USAGE, "expected a file, found a directory.", str(path))
    if not path.exists():
        raise SettingsError(Code.INVALID_USAGE, "no such file.", str(path))


def iter_uploads(originals: BlobStore, paths: Sequence[Path], again: bool, together: bool) -> Iterator[Delivery]:
    """Yield one delivery for each of `paths`, or a single one for all if `together`."""
    if together and paths:
        yield create_upload(originals, paths, again)
        return
    command_id = uuid4().hex if len(paths) > 1 else None
    for path in paths:
        yield replace(create_upload(originals, [path], again), command_id=command_id)


def create_upload(originals: BlobStore, paths: Sequence[Path], again: bool = False) -> Delivery:
    received_at = get_utc_now()
    key = uuid4().hex
    names = [path.name.encode(errors="surrogateescape").decode(errors="replace") for path in paths]
    origin = format_list(names, max_count=1)
    partition = build_partition_key(names[0], received_at, key[:6])
    delivery = Delivery(key, partition, origin, own_time=received_at, again=again)
    try:
        return replace(delivery, files=tuple(map(originals.put_file, names, paths, strict=True)))
    except DeliveryRejectedError as error:
        return replace(delivery, error=error)
    except PermissionError as error:
        if error.filename not in map(str, paths):
            raise
        return replace(delivery, error=IngestError(Code.UNREADABLE_FILE, "permission denied.", error.filename))
