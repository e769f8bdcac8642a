"""Model types. Each module lists its registry entries in `TYPES`."""
