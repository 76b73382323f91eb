"""The record of the changes that were stored although they looked like mistakes."""

from django.db import models

from scheduler.models.fields import FreeTextField, NameField


class ForcedChange(models.Model):
    """One doubt about a change, which somebody has overruled. It is not raised again."""

    forced_at = models.DateTimeField(auto_now_add=True)
    forced_by = NameField(blank=True)
    doubt = FreeTextField(help_text="Why it would have been refused.")
    key = models.CharField(max_length=64, db_index=True, editable=False)

    class Meta:
        ordering = ["-pk"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Forced change {self.pk}"
