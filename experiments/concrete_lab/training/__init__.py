"""Conversion of a config into fit and tuning jobs."""
