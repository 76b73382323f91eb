"""The one operation that changes rules, for the admin, the API, commands and uploads alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Model, QuerySet
from django.dispatch import receiver
from simple_history.signals import pre_create_historical_record
from simple_history.utils import get_history_manager_for_model

from accounting.access.visibility import AnyUser
from accounting.billing.changes import effects, regrouping
from accounting.billing.models import GroupRename
from accounting.billing.rules import doubts
from accounting.billing.rules.doubts import Doubt
from accounting.billing.rules.kinds import Action, kind_of
from accounting.common.locks import all_clusters_locked, one_writer
from accounting.common.tables import Table
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.groups.renames import Renames

T = TypeVar("T")
Row = TypeVar("Row", bound=Model)
# Who makes the change that is under way, and why.
_author: ContextVar[tuple[AnyUser | None, str]] = ContextVar("author", default=(None, ""))


@dataclass(frozen=True)
class _Remarks:
    """What looks mistaken so far in the change that is under way, and what else its author is to be told."""

    doubts: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_remarks: ContextVar[_Remarks] = ContextVar("remarks")


@dataclass(frozen=True)
class Change(Generic[T]):
    """A change that is yet to be made to rules of these models."""

    models: Sequence[type[Model]]
    # Checks and writes. It returns the row that it has stored, something with `warnings`, or anything else.
    make: Callable[[], T]
    # It is known to leave every amount as it is, so nothing need be priced.
    is_neutral: bool = False
    # What it will do to closed months later, which has no figure yet.
    later: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """The result and the effects of a change, stored or only tried."""

    result: T
    effect: Table
    later: Sequence[str]
    warnings: list[str]
    stranded: list[regrouping.Stranded]
    doubts: list[str]  # why it is refused, unless it is forced

    @property
    def fingerprint(self) -> str:
        return effects.fingerprint(self.effect, *self.later, *self.doubts)


class Unconfirmed(Exception):
    """The change moves closed months in a way that its author has not accepted, and was not stored."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        self.outcome = outcome


class Doubtful(ValidationError):
    """The change is probably a mistake, and was not stored. Forcing it stores it."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        super().__init__(outcome.doubts)
        self.outcome = outcome


def apply(
    change: Change[T],
    *,
    user: AnyUser | None = None,
    reason: str = "",
    dry_run: bool = False,
    with_effect: bool = False,
    accepted: str | None = None,
    follow_up: bool = True,
    force: bool = False,
    forced_by: str = "",
) -> Outcome[T]:
    """Check a change, and store all of it with who made it, when and why, or else nothing.

    Its effect on closed months takes pricing, so that is worked out only `with_effect`, or where `accepted`
    is given. Unless that is the outcome's fingerprint, a change with an effect raises `Unconfirmed`. A caller
    that clears `follow_up` does itself what the kinds have for that.

    A change that is probably a mistake raises `Doubtful`, also in a dry run. With `force` it is stored, and
    so is the record that the user, or else `forced_by`, has forced it.
    """
    kinds = list(map(kind_of, change.models))
    moves = any(kind.billing for kind in kinds) and not change.is_neutral
    with lock_for(change.models):
        before = effects.Unbilled.now() if moves and (with_effect or accepted is not None) else None
        groups = KnownNames().groups() if moves and any(kind.regroups for kind in kinds) else None
        with transaction.atomic(), recorded(user=user, reason=reason), _remarking() as remarks:
            result, known = change.make(), KnownNames()
            doubted = doubts.unforced(remarks.doubts)
            warnings, stranded = remarks.notes + _warnings(result, known), []
            if groups is not None:
                warnings += regrouping.new_group_warnings(result, before=groups)
                stranded = regrouping.stranded(result, lost=groups - known.groups(), user=user)
            effect = before.effect_since() if before else effects.NO_EFFECT
            outcome = Outcome(
                result, effect, change.later, warnings, stranded, [each.text for each in doubted]
            )
            if doubted and not force:
                raise Doubtful(outcome)
            if accepted not in (None, outcome.fingerprint) and (effect.rows or change.later or doubted):
                raise Unconfirmed(outcome)
            doubts.overrule(doubted, by=user.get_username() if user else forced_by)
            for kind in kinds:
                if follow_up and kind.follow_up:
                    kind.follow_up()
            transaction.set_rollback(dry_run)
    return outcome


def saving(row: Row, *, is_checked: bool = False, first: Callable[[Row], None] | None = None) -> Change[Row]:
    """Return the change that stores a new or edited row. `first` does whatever goes with that."""

    def make() -> Row:
        if first:
            first(row)
        return store(row, is_checked=is_checked)

    model, billing = type(row), kind_of(type(row)).billing
    is_neutral = False
    if billing and billing.decisive:
        stored = model._default_manager.filter(pk=row.pk).values_list(*billing.decisive).first()
        is_neutral = stored in (None, tuple(getattr(row, name) for name in billing.decisive))
    return Change(
        [model], make, is_neutral, billing.later(row) if billing and billing.later and row.pk else ()
    )


def deleting(rows: QuerySet[Any]) -> Change[object]:
    return Change([rows.model], rows.delete)


def lock_for(models: Sequence[type[Model]]) -> AbstractContextManager[object]:
    """Return the lock that a change needs. A caller with a transaction of its own takes it before that."""
    if GroupRename in models:
        # No closing may issue a group's old name after its rename.
        return all_clusters_locked()
    # Two at once would not see that one repeats the other.
    return one_writer("amounts") if any(kind_of(model).doubts for model in models) else nullcontext()


def author() -> AnyUser | None:
    """Return who makes the change that is under way. A command has no user."""
    return _author.get()[0]


def author_may(model: type[Model], *actions: Action) -> bool:
    """Tell whether the author of the change that is under way has these rights. A command has all."""
    user = author()
    return user is None or all(kind_of(model).permits(user, action) for action in actions)


def store(row: Row, *, is_checked: bool = False) -> Row:
    """Check one row and save it, as a step of a change. Raise ValidationError or PermissionDenied."""
    kind, user = kind_of(type(row)), author()
    # These rights depend on the row, so the interfaces can't know them before it is filled in.
    if kind.rights and user and not kind.rights(user, "change", row):
        raise PermissionDenied
    named = _follow(row, renames := Renames())
    if not is_checked:
        row.full_clean()
    day = vars(row).get("first_date") or vars(row).get("entry_date")
    doubt(doubts.reused_name(type(row), named, day, renames) if named else ())
    doubt(new_doubts(row))
    if isinstance(row, GroupRename):
        doubt(regrouping.merger(row))
    save(row)
    if isinstance(row, GroupRename):
        regrouping.carry(row)
    return row


def save(row: Model) -> None:
    """Save a checked row, for a change that raises its doubts by itself."""
    _keep_first_version(row)
    if write := kind_of(type(row)).store:
        write(row)
    else:
        row.save()


def replace(row: Row, *, first: Callable[[Row], None] | None = None) -> Row:
    """Store a new row in place of the one with its kind's identity. An equal one is left as it is."""
    _follow(row, Renames())
    identity = {name: getattr(row, name) for name in kind_of(type(row)).identity}
    if stored := type(row)._default_manager.filter(**identity).first():
        row.pk, row._state.adding = stored.pk, False
    row.full_clean()
    if first:
        first(row)
    if stored and all(
        each.value_from_object(stored) == each.value_from_object(row) for each in row._meta.fields
    ):
        return row
    return store(row, is_checked=True)


def new_doubts(row: Model) -> list[Doubt]:
    """Return the doubts about a row that is about to be stored, but for those that it raises already."""
    finders = kind_of(type(row)).doubts
    if found := [each for find in finders for each in find(row)]:
        stored = type(row)._default_manager.filter(pk=row.pk)
        known = {each.key for old in stored for find in finders for each in find(old)}
        found = [each for each in found if each.key not in known]
    return found


def doubt(found: Iterable[Doubt]) -> None:
    """Have the change that is under way refused for these reasons, unless it is forced."""
    _remarks.get(_Remarks()).doubts.extend(found)


def _follow(row: Model, renames: Renames) -> str:
    """Give a row today's name of its group, if it names one. Return the name that it had."""
    if not (group := kind_of(type(row)).group):
        return ""
    named: str = getattr(row, group.name)
    if (today := group.today(vars(row), renames)) != named:
        setattr(row, group.name, today)
        _remarks.get(_Remarks()).notes.extend(renames.notes(named))
    return named


@contextmanager
def _remarking() -> Iterator[_Remarks]:
    token = _remarks.set(_Remarks())
    try:
        yield _remarks.get()
    finally:
        _remarks.reset(token)


@contextmanager
def recorded(*, user: AnyUser | None = None, reason: str = "") -> Iterator[None]:
    """Put an author and a reason in the history of every row that is saved or deleted meanwhile."""
    outer_user, outer_reason = _author.get()
    token = _author.set((user or outer_user, reason or outer_reason))
    try:
        yield
    finally:
        _author.reset(token)


@receiver(pre_create_historical_record)
def _sign(*, history_instance: Any, **signal: Any) -> None:
    user, reason = _author.get()
    if user:
        history_instance.history_user = user
    if reason:
        history_instance.history_change_reason = reason


def _keep_first_version(row: Model) -> None:
    """Record the stored values of a row from an earlier release, which has no history to keep them."""
    history = get_history_manager_for_model(type(row))
    if row.pk and not history.filter(id=row.pk).exists():
        stored = type(row)._default_manager.filter(pk=row.pk)
        for each in stored:
            vars(each)["_history_user"] = None
        history.bulk_history_create(stored, default_change_reason="As it was before its first change")


def _warnings(result: object, known: KnownNames) -> list[str]:
    if isinstance(result, Model):
        return kind_of(type(result)).warnings(result, known)
    return list(getattr(result, "warnings", ()))
