"""The leaders of groups, and the accounts and tokens with which people and programs sign in."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver
from knox.models import AuthToken
from simple_history.models import HistoricalRecords

from accounting.imports.sources.encryption import EncryptedTextField
from accounting.usage.models import OrgUnit
from scheduler.models.fields import FreeTextField, NameField


class GroupLeader(models.Model):
    """A user's right to see one group, and to act for it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="led_groups")
    group = NameField(help_text="Its name as reports show it.")
    deputy_of = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, editable=False, related_name="deputies"
    )
    brought_role = models.BooleanField(
        default=False, editable=False, help_text="This deputy has the role of a leader only as a deputy."
    )
    history = HistoricalRecords()

    class Meta:
        ordering = ["group"]
        constraints = [models.UniqueConstraint(fields=["user", "group"], name="one_leadership_a_group")]
        permissions = [("see_all_groups", "Can see every group, even as a group leader")]

    def __str__(self) -> str:
        return f"{self.user} {'is a deputy for' if self.deputy_of_id else 'leads'} {self.group}"

    def clean(self) -> None:
        if self.deputy_of_id:
            raise ValidationError(
                "Only their leader names a deputy. You can delete this one, and add a leader."
            )

    @classmethod
    def in_effect(cls) -> models.QuerySet["GroupLeader"]:
        """Leave out the deputies of a leader who was deactivated in a way that sent no signal."""
        return cls.objects.exclude(deputy_of__user__is_active=False)


class UnitHead(models.Model):
    """A user's right to see, as their leader would, today's groups of a unit and of those below it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="headed_units")
    unit = models.ForeignKey(OrgUnit, models.PROTECT, related_name="heads")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "head of a unit"
        verbose_name_plural = "heads of units"
        constraints = [models.UniqueConstraint(fields=["user", "unit"], name="one_headship_a_unit")]

    def __str__(self) -> str:
        return f"{self.user} heads {self.unit}"


class DirectoryAccount(models.Model):
    """A user's identity in LDAP or at the OpenID provider, so that nobody else gets in by that name."""

    class Source(models.TextChoices):
        LDAP = "ldap", "LDAP"
        OIDC = "oidc", "OpenID Connect"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    source = models.CharField(max_length=8, choices=Source)
    issuer = NameField(blank=True, help_text="The provider's, or the LDAP attribute that holds the subject.")
    # The type of a name knows of no NULL, and only NULLs can repeat under a unique constraint on MySQL.
    subject: Any = NameField(  # type: ignore[misc]
        null=True, help_text="None while the account waits for its first sign-in."
    )
    is_provisional = models.BooleanField(
        default=False, help_text="Made by 0.2.0, which stored an LDAP login, or a subject without its issuer."
    )
    roles = models.ManyToManyField("auth.Group", related_name="+", help_text="Those that the directory gave.")
    confirmed_at = models.DateTimeField(null=True, help_text="When the directory last told their groups.")
    asked_at = models.DateTimeField(null=True, help_text="When it was last asked without a sign-in.")
    is_gone = models.BooleanField(default=False, help_text="The directory has removed or disabled them.")
    refresh_token = EncryptedTextField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["source", "issuer", "subject"], name="one_user_an_identity"),
            models.UniqueConstraint(fields=["source", "user"], name="one_subject_a_user"),
        ]

    def __str__(self) -> str:
        return f"{self.user} by {self.source}"


class ApiToken(AuthToken):
    """A Knox token with a name. Only its digest is stored, and deleting it revokes it."""

    name = models.CharField(max_length=100, help_text="What uses this token, such as a finance system.")
    own_only = models.BooleanField(
        "own figures only", default=False, help_text="It reads its user's own figures, and nothing else."
    )
    reminded_at = models.DateTimeField(null=True, editable=False, help_text="Of its coming end, by e-mail.")

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name


@receiver(pre_save, sender=settings.AUTH_USER_MODEL)
def _revoke_for_good(*, instance: Any, update_fields: Any, **signal: Any) -> None:
    """End a user's tokens and deputies as they are deactivated, and on their return, if that was missed."""
    if instance.pk and (update_fields is None or "is_active" in update_fields):
        users = type(instance).objects.filter(pk=instance.pk)
        if not instance.is_active or users.filter(is_active=False).exists():
            AuthToken.objects.filter(user_id=instance.pk).delete()
            end_deputies(instance.pk)


def end_deputies(user_id: int) -> None:
    """Remove the deputies whom a user has named, and the user as anybody's deputy."""
    theirs = models.Q(deputy_of__user=user_id) | models.Q(user=user_id, deputy_of__isnull=False)
    GroupLeader.objects.filter(theirs).delete()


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
