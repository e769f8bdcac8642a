"""Train/test splits of evaluation protocols, and their inner folds."""
