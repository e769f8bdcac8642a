"""Results and their output directory."""
