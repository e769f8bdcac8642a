"""Synthetic training rows: sampling, physical constraints and quality metrics."""
