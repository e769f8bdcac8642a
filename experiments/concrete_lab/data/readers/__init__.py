"""Readers of delimited text and workbooks."""
