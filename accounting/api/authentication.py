"""Tokens, and the limit on each caller's rate."""

import logging
import re
import time
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.utils import timezone
from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme
from knox import auth
from redis import RedisError
from rest_framework.authentication import get_authorization_header
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from accounting.access.models import ApiToken
from accounting.access.standing import Standing

logger = logging.getLogger(__name__)
_SECRET = re.compile(rb"[0-9a-f]{64}")


class TokenAuthentication(auth.TokenAuthentication):
    def authenticate(self, request: Request) -> Any:
        """Refuse a token for its user's own figures everywhere but in the views that set `is_own`."""
        found, view = self._user_and_token(request), (request.parser_context or {}).get("view")
        is_own = getattr(view, "is_own", False)
        if found and not is_own and ApiToken.objects.filter(pk=found[1].pk, own_only=True).exists():
            raise PermissionDenied("This token reads only its user's own figures, under `me/`.")
        return found

    def _user_and_token(self, request: Request) -> Any:
        """Accept a token without its prefix too, or the session would answer in its place.

        What a sign-on proxy passes on, such as `Negotiate …`, is left to the session.
        """
        words = get_authorization_header(request).split()
        if words and (len(words) == 1 or _SECRET.fullmatch(words[-1])):
            return self.authenticate_credentials(words[-1])
        return super().authenticate(request)

    def authenticate_credentials(self, token: bytes) -> Any:
        # Knox answers bytes that aren't UTF-8 with a server error.
        if not token.isascii():
            raise AuthenticationFailed("Invalid token.")
        return super().authenticate_credentials(token)

    def validate_user(self, auth_token: Any) -> Any:
        if auth_token.expiry and auth_token.expiry <= timezone.now():
            raise AuthenticationFailed(f"This token expired on {timezone.localdate(auth_token.expiry)}.")
        if Standing.of(auth_token.user).is_gone:
            raise AuthenticationFailed("The directory no longer has this token's user.")
        return super().validate_user(auth_token)

    def _cleanup_token(self, auth_token: Any) -> bool:
        """Keep expired tokens. Deleting them waits for an import on SQLite, and hides why they fail."""
        return False


class RateLimit(BaseThrottle):
    """Calls are counted by the clock's minute. The framework's own limits lose calls that come at once."""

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


class TokenScheme(KnoxTokenScheme):
    """The OpenAPI schema describes our authentication by this class, which an import registers."""

    target_class = "accounting.api.authentication.TokenAuthentication"
