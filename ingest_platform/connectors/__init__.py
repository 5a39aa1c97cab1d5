"""Connectors bring a source's bytes and yield deliveries. They neither type nor store rows."""
