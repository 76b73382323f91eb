"""The organization, and people's names."""

import hashlib
import secrets

from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.common.trees import upwards
from scheduler.models.fields import NameField


class OrgUnit(models.Model):
    """A school, department or institute."""

    code = NameField(unique=True)
    name = NameField(blank=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="children")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "organizational unit"
        ordering = ["code"]

    def __str__(self) -> str:
        return f"{self.name} ({self.code})" if self.name not in ("", self.code) else self.code

    def clean(self) -> None:
        parents = dict(OrgUnit.objects.filter(parent__isnull=False).values_list("code", "parent__code"))
        # The form may be giving it a new code.
        stored_code = OrgUnit.objects.filter(pk=self.pk).values_list("code", flat=True).first()
        if self.parent and stored_code in upwards(self.parent.code, parents):
            raise ValidationError({"parent": "A unit can't be below itself."})


class OrgLevel(models.Model):
    """A site's name for the units at one depth."""

    depth = models.PositiveSmallIntegerField(unique=True, choices=[(1, "top"), (2, "second"), (3, "third")])
    name = NameField(max_length=40, help_text="Such as School, Department or Institute.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "organizational level"
        ordering = ["depth"]

    def __str__(self) -> str:
        return self.name


class Placement(models.Model):
    """A group's place in the organization from a day on, until its next."""

    group = NameField(db_index=True)
    unit = models.ForeignKey(OrgUnit, models.PROTECT, related_name="placements")
    first_date = models.DateField("from", null=True, blank=True, help_text="Empty means from the beginning.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "group’s place"
        verbose_name_plural = "groups’ places"
        ordering = ["group", "first_date"]

    def __str__(self) -> str:
        return f"{self.group} in {self.unit}" + (f" from {self.first_date}" if self.first_date else "")

    def clean(self) -> None:
        others = Placement.objects.exclude(pk=self.pk)
        if others.filter(group=self.group, first_date=self.first_date).exists():
            raise ValidationError({"first_date": "The group has a place from that day already."})


class FullName(models.Model):
    """The name of a person or a group."""

    login = NameField(unique=True, help_text="A user or a group, as reports show it.")
    name = NameField()
    email = models.EmailField("e-mail", blank=True)
    institution = NameField(blank=True)
    history = HistoricalRecords()

    class Meta:
        verbose_name = "name"
        ordering = ["login"]

    def __str__(self) -> str:
        return f"{self.name} ({self.login})"

    def clean(self) -> None:
        if (person := Pseudonym.of(self.login)) and person.has_group is not False:
            raise ValidationError({"login": "This person has been forgotten."})


class Pseudonym(models.Model):
    """The name that stands for a forgotten login.

    All rows share one salt, so that a load hashes each name once.
    """

    name = NameField(unique=True)
    salt = models.CharField(max_length=64)
    digest = models.CharField(max_length=64, unique=True, help_text="Of the salt and the login.")
    marks = models.JSONField(
        null=True, help_text="Digests of their names, addresses and uids. Null if release 0.2.0 forgot them."
    )
    has_group = models.BooleanField(
        null=True, default=True, help_text="The group of that name is theirs. Null if there was none."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(salt: str, *texts: str) -> str:
        return hashlib.sha256(ascii([salt, *texts]).encode()).hexdigest()

    @classmethod
    def of(cls, login: str) -> "Pseudonym | None":
        any_one = cls.objects.first()
        return any_one and cls.objects.filter(digest=cls.digest_of(any_one.salt, login)).first()

    @classmethod
    def new(cls, login: str) -> "Pseudonym":
        """Make an unsaved pseudonym for a login."""
        salt = cls.objects.values_list("salt", flat=True).first() or secrets.token_hex(32)
        name = f"person-{secrets.token_hex(5)}"
        return cls(name=name, salt=salt, digest=cls.digest_of(salt, login), marks=[], has_group=None)
