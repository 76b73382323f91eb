import logging
import time

from django.conf import settings
from django.core.cache import cache
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

logger = logging.getLogger(__name__)


class RateLimit(BaseThrottle):
    """Counts calls in each minute of the clock. The framework's own limits lose calls that come at once."""

    timer = staticmethod(time.time)

    # The view has no annotation of its class: importing that imports this module.
    def allow_request(self, request: Request, view: object) -> bool:
        caller = f"token:{request.auth.pk}" if request.auth else f"user:{request.user.pk}"
        minute, self._second = divmod(int(self.timer()), 60)
        key = f"api-calls:{caller}:{minute}"
        try:
            return cache.add(key, 1, timeout=120) or cache.incr(key) <= settings.API_RATE
        except (RedisError, ValueError) as error:
            # Reports need no broker, so they stay available. A ValueError means that the count has vanished.
            logger.warning("API calls are not being limited: %s", error)
            return True

    def wait(self) -> int:
        return 60 - self._second
