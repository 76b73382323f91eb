"""The formulas for service units."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.common.tables import plain
from accounting.usage.memory import MemoryField
from scheduler.models import Cluster
from scheduler.models.fields import NameField

_LONGEST_MINIMUM = 7 * 86400
# No machine has so many cores or nodes.
LARGEST_COUNT = 10**8


def _weight(label: str, **options: Any) -> Any:
    limits = [MinValueValidator(Decimal(0)), MaxValueValidator(Decimal(100_000))]
    options = options if "default" in options else options | {"null": True, "blank": True}
    return models.DecimalField(label, max_digits=15, decimal_places=9, validators=limits, **options)


def _threshold(label: str) -> Any:
    limits = [MinValueValidator(1), MaxValueValidator(LARGEST_COUNT)]
    return models.PositiveIntegerField(
        f"at least so many {label}",
        null=True,
        blank=True,
        validators=limits,
        help_text="Of entries that differ only in this number, the largest that a run reaches holds.",
    )


def at_least(nodes: int | None, cores: int | None) -> str:
    """Name a size of runs, such as ` for at least 128 nodes`. Any size has no name."""
    counts = {"node": nodes, "core": cores}
    parts = [f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items() if count]
    return f" for at least {' and '.join(parts)}" if parts else ""


def spelt(terms: Sequence[tuple[str, str]], *, largest: bool, adds_gpus: bool, factor: Decimal) -> str:
    """Write a formula as text, from each term's figures and name."""
    rivals, added = list[str](), list[str]()
    for figures, name in terms:
        is_added = not largest or (adds_gpus and name.endswith("GPUs"))
        (added if is_added else rivals).append(f"{figures} {name}")
    summed = [f"max({', '.join(rivals)})", *added] if len(rivals) > 1 else rivals + added
    text = " + ".join(summed) or "0"
    if factor == 1:
        return text
    return f"({text}) × {plain(factor)}" if len(summed) > 1 else f"{text} × {plain(factor)}"


class Weight(models.Model):
    """The formula for service units from a day on, until the next entry of the same scope.

    An empty part of the scope means any. An entry without weights gives only its factor.
    """

    class Combine(models.TextChoices):
        SUM = "sum", "their sum"
        MAX = "max", "the largest"
        MAX_TRES = "max_tres", "the largest, where the weight per GPU counts those of every type"
        MAX_TRES_GRES = "max_tres_gres", "the largest of cores, memory and nodes, plus the GPUs"

    PLACE = ("cluster_id", "queue", "qos")
    SCOPE = (*PLACE, "min_nodes", "min_cores")

    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, blank=True, related_name="+")
    queue = NameField(blank=True)
    qos = NameField("QOS", blank=True)
    min_nodes = _threshold("nodes")
    min_cores = _threshold("cores")
    first_date = models.DateField("from")
    core = _weight("per core-hour")
    memory = _weight("per GiB-hour")
    memory_step = MemoryField(
        max_length=30,
        blank=True,
        default="",
        help_text="A run’s memory is rounded up to a multiple of this, such as 2GB. A GB is 1,024 MiB here.",
    )
    gpu = _weight("per GPU-hour", help_text="For the types that have no weight of their own.")
    gpu_types = models.JSONField("per GPU-hour, by type", default=dict, blank=True)
    node = _weight("per node-hour")
    combine = models.CharField("a run’s units are", max_length=16, choices=Combine, default=Combine.SUM)
    minimum_seconds = models.PositiveIntegerField(
        default=0,
        validators=[MaxValueValidator(_LONGEST_MINIMUM)],
        help_text="A shorter run counts as this long.",
    )
    factor = _weight("factor", default=Decimal(1), help_text="The factors of all entries that fit multiply.")

    history = HistoricalRecords()

    class Meta:
        verbose_name = "service unit formula"
        ordering = ["cluster_id", "queue", "qos", "min_nodes", "min_cores", "first_date"]

    def __str__(self) -> str:
        scope = {"on": self.cluster, "in queue": self.queue, "with QOS": self.qos}
        where = "".join(f" {label} {value}" for label, value in scope.items() if value)
        return f"Units{where}{at_least(self.min_nodes, self.min_cores)} from {self.first_date}"

    @property
    def scope(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.SCOPE}

    @property
    def owner_filter(self) -> dict[str, Any]:
        """Return the filter for the owners whose runs it may hold for."""
        return {name: value for name in self.PLACE if (value := getattr(self, name))}

    @property
    def formula(self) -> str:
        """Spell the formula, such as `max(0.8 × cores, 8 × a100 GPUs) × 0.5`."""
        gpus = {f"{name} GPUs": weight for name, weight in self.gpu_types.items()}
        rest = "other GPUs" if gpus and self.combine != self.Combine.MAX_TRES else "GPUs"
        weights = {"cores": self.core, "GiB": self.memory, **gpus, rest: self.gpu, "nodes": self.node}
        if all(weight is None for weight in weights.values()):
            return f"× {plain(Decimal(self.factor))}"
        text = spelt(
            [(f"{plain(Decimal(weight))} ×", name) for name, weight in weights.items() if weight],
            largest=self.combine != self.Combine.SUM,
            adds_gpus=self.combine == self.Combine.MAX_TRES_GRES,
            factor=Decimal(self.factor),
        )
        text += f", with memory rounded up to steps of {self.memory_step}" if self.memory_step else ""
        return f"{text}, for at least {self.minimum_seconds:,} s" if self.minimum_seconds else text

    def clean(self) -> None:
        self.gpu_types = self._checked_gpu_types()
        try:
            self.clean_fields()
        except ValidationError:
            return  # Those errors are reported with their fields.
        if Weight.objects.exclude(pk=self.pk).filter(**self.scope, first_date=self.first_date).exists():
            raise ValidationError({"first_date": "An entry with this scope starts on that day already."})
        if self.memory_step and not self.memory:
            raise ValidationError({"memory_step": "A step needs a weight for memory in the same entry."})
        # The check weighs runs, which needs this model.
        from accounting.usage.sums.unit_limit import check_entry

        check_entry(self)

    def _checked_gpu_types(self) -> dict[str, str]:
        if not isinstance(given := self.gpu_types or {}, dict):
            raise ValidationError({"gpu_types": 'Give types with their weights, such as {"a100": "8"}.'})
        field: Any = self._meta.get_field("gpu")
        found = {}
        for name, weight in sorted(given.items()):
            try:
                if not name or len(name) > 255 or {",", "="}.intersection(name):
                    raise ValidationError("This is not the name of a type.")
                if name.lower() in found:
                    raise ValidationError("Give each type once. It is the same in any letter case.")
                found[name.lower()] = plain(field.clean(str(weight), self))
            except ValidationError as error:
                raise ValidationError({"gpu_types": f"{name}: {' '.join(error.messages)}"}) from error
        return dict(sorted(found.items()))


class AppliedWeights(models.Model):
    """The weights under which one cluster's sums hold their units. Without a row, there were none."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    weights = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Weights applied to {self.cluster}"
