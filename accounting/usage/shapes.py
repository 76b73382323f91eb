from accounting.usage.grains import SHAPES  # noqa: F401  # MOVED
