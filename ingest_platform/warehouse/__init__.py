"""The private DuckDB store, its ledger, and the copy that is published for readers."""
