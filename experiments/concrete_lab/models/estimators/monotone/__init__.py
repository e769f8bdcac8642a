"""The Gaussian process core of `auto` and `general`, whose predictions are monotone by construction."""
