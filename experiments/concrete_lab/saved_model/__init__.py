"""Fitting, storage, calibration and prediction of saved models."""
