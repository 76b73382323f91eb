"""The whole list, from which the page, the PDF and the API's answer are made."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain, pairwise
from typing import Any, TypeVar

from accounting.billing.publishing.free import Free
from accounting.billing.publishing.prices import Compute, Storage, Surcharge
from accounting.billing.publishing.topics import Section, Topic, table
from accounting.billing.publishing.usage import Outcomes, Units
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import change_days

Item = TypeVar("Item")
_TOPICS: tuple[Callable[[Rules, date, str], Topic], ...] = (
    Compute,
    Units,
    Outcomes,
    Storage,
    Free,
    Surcharge,
)


@dataclass(frozen=True)
class PublishedList:
    day: date
    currency: str
    classes: Sequence[str]
    introduction: Sequence[str]
    sections: Sequence[Section]

    def as_data(self) -> dict[str, Any]:
        """Return the list for JSON. A price is an exact decimal in a string."""
        return {
            "on": self.day.isoformat(),
            "currency": self.currency,
            "classes": self.classes,
            "introduction": self.introduction,
            "sections": list(map(_section_data, self.sections)),
        }


def _priced_rows(rules: Rules) -> list[Any]:
    return [*rules.rates, *rules.storage_rates, *rules.tiers, *rules.surcharges]


def all_classes(rules: Rules) -> set[str]:
    """Return the classes that a payer or a price names."""
    return {each.rate_class for each in (*rules.centres, *_priced_rows(rules))} - {""}


def published(rules: Rules, day: date, classes: Collection[str]) -> PublishedList:
    """Return the list for some classes. The empty class stands for the prices that name none."""
    ordered = sorted(classes, key=lambda name: (not name, name))
    topics = {name: _topics(rules, day, name) for name in ordered}
    sections = [_joined(dict(zip(ordered, each, strict=True))) for each in zip(*topics.values(), strict=True)]
    sections.append(_to_come(rules, day, ordered))
    has_prices = any(
        topic.tables() for own in topics.values() for topic in own if isinstance(topic, Compute | Storage)
    )
    named = [name for name in ordered if name]
    whose = f" for {_payers(named)}" if named else ""
    introduction = [
        f"These are the prices of {day}{whose}, in {rules.currency}."
        if has_prices
        else f"No prices are set for {day}{whose}.",
        "If something has no price here, do not take it to be free: ask the centre.",
    ]
    if not named and any(each.rate_class for each in _priced_rows(rules)):
        introduction.append("This is the general list. The payer of your group may have other prices.")
    return PublishedList(
        day, rules.currency, named, introduction, [each for each in sections if each.sentences or each.tables]
    )


def _topics(rules: Rules, day: date, rate_class: str) -> list[Topic]:
    return [topic(rules, day, rate_class) for topic in _TOPICS]


def _joined(topics: dict[str, Topic]) -> Section:
    """Make one section of a topic for several classes, which says once what they have in common."""
    sentences = _shared({name: topic.sentences() for name, topic in topics.items()})
    tables = _shared({name: topic.tables() for name, topic in topics.items()})
    first = next(iter(topics.values()))
    return Section(
        first.title,
        [
            f"For {payers}: {text}" if payers and not isinstance(first, Surcharge) else text
            for text, payers in sentences
        ],
        [replace(each, title=f"{each.title} for {payers}") if payers else each for each, payers in tables],
    )


def _shared(by_class: dict[str, list[Item]]) -> list[tuple[Item, str]]:
    """Return each distinct item with the payers that it holds for, who go unnamed if they are all."""
    items, classes = {}, defaultdict(list)
    for name, own in by_class.items():
        for item in own:
            # Tables and rows have no hash.
            items[key := repr(item)] = item
            classes[key].append(name)
    return [
        (item, "" if len(classes[key]) == len(by_class) else _payers(classes[key]))
        for key, item in items.items()
    ]


def _payers(classes: Sequence[str]) -> str:
    if not (named := [name for name in classes if name]):
        return "any other class"
    *others, last = [*named, "any other"] if "" in classes else named
    return f"the classes {', '.join(others)} and {last}" if others else f"the class {last}"


def _to_come(rules: Rules, day: date, classes: Sequence[str]) -> Section:
    by_day = defaultdict(list)
    for row, payers in _shared({name: list(_changes(rules, day, name)) for name in classes}):
        by_day[row["from"]].append(row | {"what": f"{row['what']}, for {payers}"} if payers else row)
    headings = {"what": "What changes", "before": "Until then", "after": "From then on"}
    tables = (table(f"From {first}", by_day[first], **headings) for first in sorted(by_day))
    return Section("Changes to come", [], list(chain(*tables)))


def _changes(rules: Rules, day: date, rate_class: str) -> Iterator[dict[str, str]]:
    """Compare the list of each later day on which a rule begins or ends with the list before it."""
    lists = (_topics(rules, each, rate_class) for each in [day, *_later_days(rules, day)])
    for earlier, later in pairwise(lists):
        for old, new in zip(earlier, later, strict=True):
            for key, what in {**old.subjects(), **new.subjects()}.items():
                if (before := old.terms(key)) != (after := new.terms(key)):
                    yield {"from": str(new.day), "what": what, "before": before, "after": after}


def _later_days(rules: Rules, day: date) -> list[date]:
    given: Iterable[Any] = (*rules.allocations, *rules.storage_allocations)
    rows = [
        *_priced_rows(rules),
        *rules.weights,
        *rules.policies,
        *(each for each in given if each.every_group),
    ]
    return sorted(edge for edge in change_days(rows) if day < edge < date.max)


def _section_data(section: Section) -> dict[str, Any]:
    tables = [
        {
            "title": each.title,
            "columns": [{"key": column.key, "heading": column.heading} for column in each.columns],
            "rows": [
                {
                    column.key: f"{row[column.key]:.{column.places}f}" if column.numeric else row[column.key]
                    for column in each.columns
                }
                for row in each.rows
            ],
        }
        for each in section.tables
    ]
    return {"title": section.title, "sentences": section.sentences, "tables": tables}
