"""Matching the columns of new rows to the inputs of a model."""
