from django.db import models
from knox.models import AuthToken


class ApiToken(AuthToken):
    """A Knox token with a name. Only its digest is stored, and deleting it revokes it."""

    name = models.CharField(max_length=100, help_text="What uses this token, such as a finance system.")

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name
