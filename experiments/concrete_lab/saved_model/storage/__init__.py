"""The saved model file format."""
