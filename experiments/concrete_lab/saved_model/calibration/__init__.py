"""Adaptation of a saved model to one laboratory."""
