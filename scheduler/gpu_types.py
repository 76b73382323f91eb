from scheduler.runs import gpu_counts  # noqa: F401  # MOVED
from scheduler.runs import spell_gpu_types as spelt  # noqa: F401  # MOVED
