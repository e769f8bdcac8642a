"""Inference of a recipe and a starter config from a file's headers and value magnitudes."""
