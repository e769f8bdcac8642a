"""Prediction intervals and the applicability domain."""
