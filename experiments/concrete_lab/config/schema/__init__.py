"""The typed sections of configs, recipes and design specs."""
