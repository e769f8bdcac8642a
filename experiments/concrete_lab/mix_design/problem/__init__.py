"""The materials, constraints and objectives of a mix design."""
