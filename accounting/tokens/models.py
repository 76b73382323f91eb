from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver
from knox.models import AuthToken

from scheduler.models.fields import FreeTextField


class ApiToken(AuthToken):
    """A Knox token with a name. Only its digest is stored, and deleting it revokes it."""

    name = models.CharField(max_length=100, help_text="What uses this token, such as a finance system.")
    reminded_at = models.DateTimeField(null=True, editable=False, help_text="Of its coming end, by e-mail.")

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name


@receiver(pre_save, sender=settings.AUTH_USER_MODEL)
def _revoke_for_good(*, instance: Any, update_fields: Any, **signal: Any) -> None:
    """Also when a user is activated again, in case they were deactivated by an update that sent no signal."""
    if instance.pk and (update_fields is None or "is_active" in update_fields):
        tokens = AuthToken.objects.filter(user_id=instance.pk)
        (tokens.filter(user__is_active=False) if instance.is_active else tokens).delete()


class IdempotencyKey(models.Model):
    """The answer to a POST that had an `Idempotency-Key` header, which a repeat gets again."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, help_text="Of the route and the key.")
    body_digest = models.CharField(max_length=64, blank=True, help_text="Blank in a key stored by 0.2.0.")
    answer = FreeTextField(help_text="As JSON.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "digest"], name="one_answer_a_key")]

    def __str__(self) -> str:
        return self.digest
