"""The one table of the kinds of rule.

Snapshots, the keys of months, causes and reasons, renaming, forgetting, the roles, the menu, the admin, the
API's routes and the files of rules all follow from it.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from enum import StrEnum
from typing import Any, Literal, get_args

from django.apps import apps
from django.conf import settings
from django.db.models import Model
from django.utils.module_loading import import_string

from accounting.access import granting
from accounting.access.visibility import AnyUser
from accounting.billing.models import (
    Allocation,
    Closing,
    MonthLock,
    Rate,
    Repricing,
    StorageAllocation,
    Waiver,
)
from accounting.billing.models.allocations import AllocationValue
from accounting.billing.models.fees import FeeValue, ServiceValue
from accounting.billing.models.funding import CentreValue, FallbackValue, FundingValue, RenameValue
from accounting.billing.models.prices import Cause, EntryValue, PolicyValue, RateValue
from accounting.billing.models.storage import SpaceValue, StorageRate, StorageRateValue
from accounting.billing.models.tiers import RateKey, SurchargeValue, TierValue
from accounting.billing.rules import (
    allocation_checks,
    budget_rights,
    checks,
    doubts,
    storage_checks,
    tier_checks,
)
from accounting.billing.rules.doubts import Doubt
from accounting.billing.rules.naming import AliasTarget, GroupField, GroupOrUser, GroupsInView, LedGroup
from accounting.common.background import after_commit
from accounting.common.periods import months_later
from accounting.imports.reweighing import reweigh_soon
from accounting.storage.models import FilesystemValue
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.models import Weight
from accounting.usage.models.owners import AliasValue, ClusterValue
from accounting.usage.sums import formulas

GATE_TASK = "accounting.tasks.update_slurm_limits"
# The roles that edit rules.
OPERATOR, FINANCE = "Operator", "Finance"
Action = Literal["view", "add", "change", "delete"]
# A check takes a stored row. One that lives above billing is given by its dotted path.
Check = Callable[[Any, KnownNames], Iterable[str]] | str


class Section(StrEnum):
    """The headings in the admin's menu under which rules stand."""

    BILLING = "Billing"
    CORRECTIONS = "Corrections and mail"
    PRICES = "Prices and funding"
    CLUSTERS = "Clusters"
    PEOPLE = "People and groups"
    ACCESS = "Access"


@dataclass(frozen=True)
class Billing:
    """How a kind enters a bill. A value's days are `first_date` to `last_date`, or `entry_date`."""

    # The field of `RuleRows` that holds the kind's frozen values.
    field: str
    # What an adjustment names when these rules have changed. None if that moves no money by itself.
    cause: Cause | None
    # A change's reason is printed only on the lines that it has moved. By field of the value, this names a
    # field of a line's key that must agree as well, unless it is empty. Such changes are told apart sooner.
    explains: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # Clear this only if a month's key changes with these rules in some other way, or need not.
    in_key: bool = True
    # A tariff can change on a rule's first day, and on the day after its last.
    cuts_tariffs: bool = True
    # If these are given, only a change to one of them in a stored row can move money.
    decisive: tuple[str, ...] = ()
    # Reads the values, where they are not simply the model's fields.
    read: Callable[[], list[Any]] | None = None
    # Says what an unsaved change to a stored row will do later, which no trial can show.
    later: Callable[[Any], list[str]] | None = None


@dataclass(frozen=True)
class Kind:
    """A model whose rows staff set. Its history keeps who changed what, when and why."""

    # The model, by its label, since some live above billing.
    label: str
    route: str
    section: Section
    billing: Billing | None = None
    group: GroupField | None = None
    checks: tuple[Check, ...] = (checks.unknown_names,)
    # Each takes a row that is about to be stored, and gives the reasons to refuse it unless it is forced.
    doubts: tuple[Callable[[Any], Iterable[Doubt]], ...] = ()
    # A row of a command or a file corrects the stored row that agrees with it in these fields.
    identity: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ("add", "change", "delete")
    # The roles that edit it, and those that only read it. Read-only staff read all that a role edits.
    editors: tuple[str, ...] = (FINANCE,)
    readers: tuple[str, ...] = ()
    # Decides in place of the model's permissions.
    rights: Callable[[AnyUser, Action, Any], bool] | None = None
    # A change can move usage from one group to another.
    regroups: bool = False
    # Stores a row in place of its `save`.
    store: Callable[[Any], None] | None = None
    # Follows every change, in its transaction.
    follow_up: Callable[[], None] | None = None

    @property
    def model(self) -> type[Model]:
        return apps.get_model(self.label)

    def permits(self, user: AnyUser, action: Action, row: Model | None = None) -> bool:
        return self.rights(user, action, row) if self.rights else user.has_perm(self.permission(action))

    def permission(self, action: str) -> str:
        app, name = self.label.lower().split(".")
        return f"{app}.{action}_{name}"

    def warnings(self, row: Model, known: KnownNames) -> list[str]:
        """Return what is allowed in a stored row, but probably a mistake. Rows can share one `known`."""
        found = (import_string(check) if isinstance(check, str) else check for check in self.checks)
        return [warning for check in found for warning in check(row, known)]


@dataclass(frozen=True, kw_only=True)
class RuleRows:
    """The frozen values of each kind that enters a bill.

    Closings store these as JSON, so no later change of a model can alter an old bill. A new field of a value
    needs a default that prices as before, and a new `snapshots.VERSION`.
    """

    clusters: list[ClusterValue] = field(default_factory=list)
    aliases: list[AliasValue] = field(default_factory=list)
    rates: list[RateValue] = field(default_factory=list)
    weights: list[formulas.WeightValue] = field(default_factory=list)
    policies: list[PolicyValue] = field(default_factory=list)
    centres: list[CentreValue] = field(default_factory=list)
    funding: list[FundingValue] = field(default_factory=list)
    fallbacks: list[FallbackValue] = field(default_factory=list)
    allocations: list[AllocationValue] = field(default_factory=list)
    manual_entries: list[EntryValue] = field(default_factory=list)
    filesystems: list[FilesystemValue] = field(default_factory=list)
    storage_rates: list[StorageRateValue] = field(default_factory=list)
    storage_allocations: list[SpaceValue] = field(default_factory=list)
    fees: list[FeeValue] = field(default_factory=list)
    services: list[ServiceValue] = field(default_factory=list)
    tiers: list[TierValue] = field(default_factory=list)
    surcharges: list[SurchargeValue] = field(default_factory=list)
    waived_runs: list[int] = field(default_factory=list)
    locked_months: list[date] = field(default_factory=list)
    renames: list[RenameValue] = field(default_factory=list)
    # If the repricing is declined: the day before which usage draws on allocations as it used to.
    declined_before: list[date] = field(default_factory=list)


# By field of `RuleRows`, the class of its values.
VALUES: dict[str, Any] = {each.name: get_args(each.type)[0] for each in fields(RuleRows)}


def old_months_end() -> date:
    """Return the day after the last month that was closed before the rules of pricing were corrected."""
    last = Closing.objects.filter(Closing.PRICED_THE_OLD_WAY).values_list("month", flat=True).first()
    return months_later(last, 1) if last else date.min


def can_tell_slurm() -> bool:
    return bool(settings.GATE_DIR) or any(path.endswith("/sacctmgr") for path in settings.SOURCE_PROGRAMS)


def update_gate_soon() -> None:
    """Tell Slurm who is stopped, once the transaction has ended. If the broker is down, beat catches up."""
    if can_tell_slurm():
        after_commit(GATE_TASK)


# The menu has them in this order.
KINDS = (
    Kind(
        "accounting.Rate",
        "rates",
        Section.PRICES,
        Billing("rates", Cause.RATE),
        checks=(checks.check_rate, tier_checks.check_tiers_of),
        doubts=(doubts.double_charges, doubts.slipped_price),
        identity=(*Rate.SCOPE, "first_date"),
    ),
    Kind(
        "accounting.StorageRate",
        "storage-rates",
        Section.PRICES,
        Billing("storage_rates", Cause.RATE, cuts_tariffs=False),
        checks=(
            checks.check_rate,
            storage_checks.check_terms,
            storage_checks.check_quotas,
            tier_checks.check_tiers_of,
        ),
        doubts=(doubts.slipped_price, doubts.dropped_terms),
        identity=(*StorageRate.SCOPE, "first_date"),
    ),
    Kind(
        "accounting.Tier",
        "tiers",
        Section.PRICES,
        Billing("tiers", Cause.RATE),
        checks=(tier_checks.check_tier,),
        doubts=(tier_checks.doubt_tier,),
        identity=(*RateKey._fields, "above", "first_date"),
    ),
    Kind(
        "accounting.Surcharge",
        "surcharges",
        Section.PRICES,
        Billing("surcharges", Cause.RATE),
        checks=(tier_checks.check_surcharge,),
        doubts=(tier_checks.doubt_surcharge,),
        identity=("rate_class", "first_date"),
    ),
    Kind(
        "accounting.Fee",
        "fees",
        Section.PRICES,
        Billing("fees", Cause.FEE, {"pk": "item_id", "group": "group"}, cuts_tariffs=False),
        GroupField(),
        checks=(checks.unknown_names, checks.check_fee),
        doubts=(doubts.slipped_price, doubts.overlapping_fee),
        identity=("group", "cost_centre_id", "description", "first_date"),
    ),
    Kind(
        "accounting.Weight",
        "weights",
        Section.PRICES,
        Billing("weights", Cause.WEIGHTS, read=formulas.current_weights),
        checks=(checks.unknown_names, checks.check_weight),
        identity=(*Weight.SCOPE, "first_date"),
        follow_up=reweigh_soon,
    ),
    Kind(
        "accounting.Policy",
        "policies",
        Section.PRICES,
        Billing("policies", Cause.POLICY),
        identity=("outcome", "first_date"),
    ),
    Kind(
        "accounting.CostCentre",
        "cost-centres",
        Section.PRICES,
        # A month's key has each cost centre along with the rules that name it.
        Billing(
            "centres",
            Cause.FUNDING,
            explains={"pk": "cost_centre_id"},
            in_key=False,
            decisive=CentreValue.DECISIVE,
        ),
        checks=(checks.check_cost_centre,),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.Funding",
        "funding",
        Section.PRICES,
        Billing("funding", Cause.FUNDING, explains={"group": "group"}),
        GroupField(),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.FallbackPayer",
        "fallback-payers",
        Section.PRICES,
        Billing("fallbacks", Cause.FUNDING, explains={"group": "group"}),
        GroupField(unique_with=("first_date",)),
        follow_up=update_gate_soon,
    ),
    Kind("accounting.Issuer", "issuer", Section.PRICES, actions=("add", "change")),
    Kind(
        "accounting.JournalLayout",
        "journal-layouts",
        Section.PRICES,
        checks=(),
        identity=("name", "first_date"),
    ),
    Kind(
        "accounting.Allocation",
        "allocations",
        Section.BILLING,
        # Allocations are drawn day by day.
        Billing(
            "allocations",
            Cause.ALLOCATION,
            {"group": "group", "cost_centre_id": "cost_centre_id"},
            cuts_tariffs=False,
        ),
        GroupField(),
        checks=(
            checks.unknown_names,
            checks.check_allocation,
            allocation_checks.check_patterns,
            allocation_checks.check_factors,
        ),
        doubts=(doubts.repeated, allocation_checks.given_twice, allocation_checks.misspelt_factor),
        identity=Allocation.IDENTITY,
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.StorageAllocation",
        "storage-allocations",
        Section.BILLING,
        Billing("storage_allocations", Cause.ALLOCATION, explains={"group": "group"}, cuts_tariffs=False),
        GroupField(),
        checks=(checks.unknown_names, storage_checks.check_space, allocation_checks.check_patterns),
        doubts=(doubts.repeated, allocation_checks.given_twice),
        identity=StorageAllocation.IDENTITY,
    ),
    Kind(
        "accounting.Service",
        "services",
        Section.PRICES,
        Billing("services", Cause.SERVICE, {"pk": "item_id", "group": "group"}, cuts_tariffs=False),
        GroupField(is_stranded=False),
        checks=(checks.unknown_names, checks.check_service),
        doubts=(doubts.repeated, doubts.unbilled_service),
        identity=("group", "cost_centre_id", "entry_date", "description", "quantity", "price"),
    ),
    Kind(
        "accounting.Budget",
        "budgets",
        Section.BILLING,
        group=GroupField(),
        checks=(checks.unknown_names, "accounting.slurm.notices.of_limit"),
        rights=budget_rights.permits,
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.Waiver",
        "waivers",
        Section.CORRECTIONS,
        # A month's key has the usage that is waived in it.
        Billing(
            "waived_runs",
            Cause.WAIVER,
            in_key=False,
            read=lambda: sorted(Waiver.objects.values_list("run_id", flat=True)),
        ),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.ManualEntry",
        "manual-entries",
        Section.CORRECTIONS,
        # Every closing compares all entries with what was billed for them.
        Billing("manual_entries", Cause.MANUAL, {"pk": "item_id"}, in_key=False, cuts_tariffs=False),
        GroupField(is_stranded=False),
        doubts=(doubts.after_the_end, doubts.repeated_entry),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.Repricing",
        "repricing",
        Section.CORRECTIONS,
        Billing(
            "declined_before",
            Cause.REPRICING,
            read=lambda: [old_months_end()] if Repricing.objects.filter(is_declined=True).exists() else [],
        ),
    ),
    Kind(
        "accounting.MonthLock",
        "month-locks",
        Section.CORRECTIONS,
        # A lock decides whether a difference is billed, and not what a month costs.
        Billing(
            "locked_months",
            Cause.UNLOCKED,
            in_key=False,
            read=lambda: sorted(MonthLock.objects.values_list("closing__month", flat=True)),
        ),
    ),
    Kind(
        "scheduler.Cluster",
        "clusters",
        Section.CLUSTERS,
        Billing(
            "clusters",
            Cause.GROUPING,
            explains={"pk": "cluster_id"},
            decisive=("group_field",),
            later=checks.effect_of_next_load,
        ),
        editors=(OPERATOR,),
        readers=(FINANCE,),
        regroups=True,
    ),
    Kind(
        "accounting.Filesystem",
        "filesystems",
        Section.CLUSTERS,
        # A month's stamp has the file systems of that month.
        Billing(
            "filesystems",
            Cause.FILESYSTEM,
            {"pk": "item_id"},
            in_key=False,
            decisive=("counts", "retired_on"),
        ),
        editors=(OPERATOR,),
        readers=(FINANCE,),
    ),
    Kind(
        "accounting.GroupRename",
        "renames",
        Section.CORRECTIONS,
        Billing("renames", cause=None),
        doubts=(allocation_checks.rename_across_patterns,),
        actions=("add",),
        editors=(OPERATOR, FINANCE),
    ),
    Kind("accounting.Capacity", "capacities", Section.CLUSTERS, editors=(OPERATOR,)),
    Kind("accounting.GpuCapacity", "gpu-capacities", Section.CLUSTERS, editors=(OPERATOR,)),
    Kind("accounting.Downtime", "downtimes", Section.CLUSTERS, checks=(), editors=(OPERATOR,)),
    Kind(
        "accounting.LimitedGroup",
        "limited-groups",
        Section.CLUSTERS,
        group=GroupField(unique_with=()),
        checks=(checks.unknown_names, "accounting.slurm.notices.of_opting_in"),
        editors=(OPERATOR,),
        readers=(FINANCE,),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.BilledGroup",
        "billed-groups",
        Section.CLUSTERS,
        group=GroupField(unique_with=()),
        checks=(checks.unknown_names, "accounting.slurm.notices.of_billing_afterwards"),
        readers=(OPERATOR,),
        follow_up=update_gate_soon,
    ),
    Kind(
        "accounting.SlurmGate",
        "slurm-gate",
        Section.CLUSTERS,
        checks=("accounting.slurm.notices.of_opting_in_all",),
        actions=("add", "change"),
        editors=(OPERATOR,),
        readers=(FINANCE,),
        follow_up=update_gate_soon,
    ),
    Kind("accounting.OrgUnit", "org-units", Section.PEOPLE, editors=(OPERATOR,)),
    Kind("accounting.OrgLevel", "org-levels", Section.PEOPLE, editors=(OPERATOR,)),
    Kind(
        "accounting.Placement",
        "placements",
        Section.PEOPLE,
        group=GroupField(unique_with=("first_date",)),
        editors=(OPERATOR,),
    ),
    Kind(
        "accounting.FullName",
        "names",
        Section.PEOPLE,
        group=GroupOrUser("login", unique_with=(), is_stranded=False),
        editors=(OPERATOR,),
    ),
    Kind(
        "accounting.GroupAlias",
        "aliases",
        Section.PEOPLE,
        Billing("aliases", Cause.GROUPING, explains={"group": "group"}),
        AliasTarget(is_stranded=False),
        checks=(checks.check_alias,),
        editors=(OPERATOR,),
        readers=(FINANCE,),
        regroups=True,
    ),
    Kind(
        "accounting.GroupLeader",
        "leaders",
        Section.ACCESS,
        group=LedGroup(unique_with=("user_id",)),
        editors=(),
        rights=granting.may_appoint,
        store=lambda row: granting.appoint(leader=row),
    ),
    Kind(
        "accounting.UnitHead",
        "unit-heads",
        Section.ACCESS,
        editors=(),
        rights=granting.may_appoint,
        store=lambda row: granting.appoint(leader=row),
    ),
)
BY_LABEL = {kind.label: kind for kind in KINDS}
BILLED = [(kind, kind.billing) for kind in KINDS if kind.billing]
# By label, every model that follows a rename. Those that are named here are no rules.
GROUP_FIELDS: dict[str, GroupField] = {
    **{kind.label: kind.group for kind in KINDS if kind.group},
    "accounting.ScheduledReport": GroupsInView("view"),
    "accounting.AllocationAlert": GroupField(
        unique_with=("allocation_id", "first_date", "threshold"), is_stranded=False
    ),
    "accounting.GroupDraft": GroupField(is_stranded=False),
    "accounting.GroupRequest": GroupField(is_stranded=False),
    "accounting.PayerAlert": GroupField(unique_with=("cost_centre_id", "last_date"), is_stranded=False),
}


def kind_of(model: type[Model]) -> Kind:
    return BY_LABEL[model._meta.label]
