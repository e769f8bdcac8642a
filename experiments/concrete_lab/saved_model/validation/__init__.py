"""The out-of-fold predictions and scores of a saved model."""
