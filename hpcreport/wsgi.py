import gc

from django.core.wsgi import get_wsgi_application
from django.template.loader import get_template
from django.urls import reverse

# A report makes many objects and little garbage. Looking for it would take a third of a page's time.
gc.set_threshold(100_000)
application = get_wsgi_application()
# This loads every page's code, for which the first visitors would otherwise wait.
reverse("admin:index")
for name in ("base", "base_site", "page", "index", "app_list", "change_list", "table"):
    get_template(f"admin/{name}.html")
gc.freeze()
