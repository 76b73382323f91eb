from accounting.api.base import IDEMPOTENCY_HEADER as HEADER  # noqa: F401  # MOVED
from accounting.api.base import once  # noqa: F401  # MOVED
