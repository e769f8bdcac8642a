"""The pretrained model `general` as a saved model."""
