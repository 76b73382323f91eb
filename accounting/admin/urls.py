"""The admin's routes. Importing a module of this package registers its pages."""

from importlib import import_module
from pkgutil import walk_packages

from django.contrib import admin

import accounting.admin
from accounting.admin.rules.base import register_remaining_kinds

admin.autodiscover()
for module in walk_packages(accounting.admin.__path__, "accounting.admin."):
    import_module(module.name)
register_remaining_kinds()

admin.site.site_header = admin.site.site_title = "hpcreport"
admin.site.index_title = "Cluster accounting"
admin.site.site_url = None

urls = admin.site.urls
