"""The pretrained strength model. Prediction and calibration (`model`) import NumPy only."""
