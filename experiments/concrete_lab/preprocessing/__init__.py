"""Transformers that are fitted on training rows only."""
