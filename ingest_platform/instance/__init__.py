"""The Dagster instance of a workspace, and the processes that `ingest up` runs on it."""
