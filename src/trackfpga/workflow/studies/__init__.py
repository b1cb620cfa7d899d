"""Many variants of one config: `tune`, `scan` and `fit-budget`.

Each is imported on demand, as `tune` needs an extra.
"""
