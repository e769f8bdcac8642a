"""The CLI commands, one per module."""
