from accounting.usage.models.owners import Owner


class Utilization(Owner):
    """Gives the report its entry in the admin, which can't register DailyUsage with its composite key."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name_plural = "utilization"
