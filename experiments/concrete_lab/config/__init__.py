"""Config schemas, and YAML loading that preserves line numbers."""
