from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "accounting.pages.site.AdminSite"
    # Finding the pages is a third of a start, so commands that run every minute turn it off.
    finds_pages = True

    def ready(self) -> None:
        if self.finds_pages:
            super().ready()
