"""The connector of an upload source, which loads the files in the directory inbox/NAME."""

from ingest_platform.config.source import UploadSource
from ingest_platform.connectors.folder.file_connector import FileConnector
from ingest_platform.connectors.folder.file_system import FileSystem, Listing
from ingest_platform.connectors.folder.local import LocalFileSystem
from ingest_platform.connectors.folder.pattern import GlobPattern


class InboxConnector(FileConnector[UploadSource]):
    def _create_file_system(self) -> FileSystem:
        inbox_directory = self.workspace.get_inbox_directory(self.source.name)
        display_path = str(inbox_directory.relative_to(self.workspace.root))
        return _InboxFileSystem(GlobPattern("", "*"), display_path, inbox_directory)

    def _describe_empty_listing(self, display_path: str) -> str:
        if not self.workspace.get_inbox_directory(self.source.name).is_dir():
            return f"{display_path} does not exist yet. `ingest up` creates it, and loads the files that you put there."
        return f"{display_path} has 0 files. `ingest sync` and `ingest up` load the files that you put there."


class _InboxFileSystem(LocalFileSystem):
    def list_files(self) -> Listing:
        """The inbox directory is optional, so a missing one is empty rather than an error."""
        if not self._base_directory.is_dir():
            return Listing()
        return super().list_files()
