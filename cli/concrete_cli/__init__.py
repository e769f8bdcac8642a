"""The `concrete` command."""
