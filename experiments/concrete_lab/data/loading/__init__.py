"""Conversion of parsed tables into datasets."""
