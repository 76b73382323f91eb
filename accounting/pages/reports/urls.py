from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from accounting.pages.reports import views

# Route, view and name. The admin site mounts them behind its login.
VIEWS: list[tuple[str, Callable[[HttpRequest], HttpResponse], str]] = [
    ("explorer/", views.explorer, "explorer"),
    ("capacity/", views.capacity, "capacity"),
    ("waste/", views.waste, "waste"),
]
