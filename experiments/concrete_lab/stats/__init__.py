"""Metrics, hypothesis tests and conformal intervals."""
