"""Test data and helpers."""
