"""Permutation importance, SHAP values, partial dependence and sweeps."""
