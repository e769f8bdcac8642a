"""Formatting and export of result tables."""
