from django.contrib import admin

from accounting.usage.models import GroupAlias


@admin.register(GroupAlias)
class GroupAliasAdmin(admin.ModelAdmin[GroupAlias]):
    list_display = ["name", "group", "cluster", "first_date", "last_date"]
    list_filter = ["cluster"]
    list_select_related = ["cluster"]
    search_fields = ["name", "group"]
