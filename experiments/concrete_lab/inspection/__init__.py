"""Planning of model and data analyses."""
