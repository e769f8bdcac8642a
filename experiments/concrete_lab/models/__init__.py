"""Model interfaces, the registry of model types, and the preprocessing pipeline."""
