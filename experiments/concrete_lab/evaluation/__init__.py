"""Evaluation of models under protocols, and the steps that build a run's result tables."""
