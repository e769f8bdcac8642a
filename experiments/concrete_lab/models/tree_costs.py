"""Estimates of the time and memory that one scikit-learn tree needs."""

import math

NODE_BYTES = 72


def estimate_tree_seconds(row_count: int, feature_count: int, depth: int | None) -> float:
    levels = math.log2(row_count + 1)
    return 1e-4 + 6e-9 * row_count * feature_count * levels * min(depth or levels, levels)


def estimate_tree_bytes(leaf_count: float, depth: int | None) -> float:
    return 2 * NODE_BYTES * min(leaf_count, 2.0 ** min(depth or 40, 40))
