"""Grouping of rows into mixes, replicates and sources."""
