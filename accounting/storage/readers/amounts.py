"""A table's columns of sizes and counts, with either decimal mark, and with or without units."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import polars as pl

from accounting.common.sheets import values
from accounting.storage import sizes
from accounting.storage.readers.collecting import Collector, checked_size

_SPELT_OUT = {
    "byte": "b",
    **{f"{prefix}byte": f"{prefix[0]}b" for prefix in ("kilo", "mega", "giga", "tera", "peta")},
    **{f"{prefix}byte": f"{prefix[0]}ib" for prefix in ("kibi", "mebi", "gibi", "tebi", "pebi")},
}
UNITS = sizes.UNITS | {
    word + end: sizes.UNITS[unit] for word, unit in _SPELT_OUT.items() for end in ("", "s")
}
# A letter alone is known too, so that it can be called ambiguous.
UNIT = "|".join([*UNITS, *"kmgtp"])
# Below it, a number with no unit is more likely to have lost one than to be bytes.
_SMALL = 10**6
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = "^([0-9][0-9.,]*) ?[a-zA-Z]*$"
_DOUBTFUL = "^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CELL = re.compile(r"(.*?[0-9.])\s*([a-z]*)", re.IGNORECASE)


def _grouped(mark: str) -> str:
    return f"^[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+(?:[{_OTHER_MARK[mark]}][0-9]+)?$"


@dataclass
class Marks:
    """What a table's points and commas stand for, as far as its numbers show it. 1.234 alone doesn't."""

    # A program that writes decimal commas parts its cells with something else than a comma.
    expects_points: bool
    decimal: set[str] = field(default_factory=set)
    grouping: set[str] = field(default_factory=set)

    def learn(self, cells: pl.Series) -> None:
        numbers = cells.filter(cells.str.contains("[.,]")).str.extract(_NUMBER)
        numbers = numbers.filter(~numbers.str.contains(_DOUBTFUL))
        for mark, other in _OTHER_MARK.items() if len(numbers) else ():
            if numbers.str.contains(f"^[0-9{other}]+[{mark}][0-9]+$").any():
                self.decimal.add(mark)
            if numbers.str.contains(_grouped(mark)).any():
                self.grouping.add(mark)

    @property
    def assumes_points(self) -> bool:
        return self.expects_points and not self.decimal and "." not in self.grouping

    def plain(self, number: pl.Expr, *, is_count: bool) -> pl.Expr:
        """Respell numbers with a decimal point and no groups, or as null where they stay in doubt."""
        is_doubtful, spelt = number.str.contains(_DOUBTFUL), []
        for mark in _OTHER_MARK:
            groups = is_count or mark in self.grouping - self.decimal
            is_decimal = mark in self.decimal - self.grouping or (mark == "." and self.assumes_points)
            is_grouped = number.str.contains(_grouped(mark)) & (~is_doubtful | groups)
            spelt.append(pl.when(is_grouped).then(number.str.replace_all(mark, "", literal=True)))
            if is_decimal and not groups:
                spelt.append(pl.when(is_doubtful & number.str.contains(mark, literal=True)).then(number))
        return pl.coalesce(*spelt, pl.when(~is_doubtful).then(number)).str.replace(",", ".", literal=True)


@dataclass(frozen=True)
class Amounts:
    """Reads one column, a batch of cells at a time."""

    marks: Marks
    # The bytes of the heading's unit. A count has the unit 1, and no other in its cells.
    unit: int | None
    is_count: bool = False
    # Whether the table names a unit elsewhere, which may be meant for this column too.
    unit_nearby: bool = False

    def read(self, cells: pl.Series, lines: pl.Series, found: Collector) -> tuple[pl.Series, pl.Series]:
        """Return each cell's amount, and the reason if it is bad. Both are null for an empty cell."""
        amounts = self._plain(cells, lines, found)
        read: dict[str, int] = {}
        reasons: dict[str, str] = {}
        for text in cells.filter(amounts.is_null() & (cells != "")).unique():
            try:
                read[text] = self._careful(text)
            except ValueError as error:
                reasons[text] = str(error)
        if read:
            amounts = amounts.fill_null(cells.replace_strict(read, default=None, return_dtype=pl.Int64))
            found.warn(
                "A spreadsheet may have rounded a number such as 1.2E+12. It is read as it stands.",
                lines.filter(cells.is_in([text for text in read if values.rounding(text)])).to_list(),
            )
        why = cells.replace_strict(reasons, default=None, return_dtype=pl.String)
        if self.unit is not None:
            return amounts, why
        is_bare = ((amounts > 0) & ~cells.str.contains("[bB]")).fill_null(False)
        if not (amounts.filter(is_bare) >= _SMALL).any():
            if self.unit_nearby:
                why = why.set(is_bare, "It is too small to be bytes. Put its unit into the heading.")
            else:
                found.warn("A small size has no unit, and is read as bytes.", lines.filter(is_bare).to_list())
        return amounts, why

    def _plain(self, cells: pl.Series, lines: pl.Series, found: Collector) -> pl.Series:
        """Read all at once the cells that leave no doubt."""
        integers = cells.cast(pl.Int64, strict=False)
        if integers.null_count() == (cells == "").sum():
            return _within_limit(pl.lit(integers).cast(pl.Int128) * (self.unit or 1))
        number = cells.str.extract(_NUMBER)
        word = cells.str.extract("([a-zA-Z]+)$").str.to_lowercase()
        unit = word.replace_strict({} if self.is_count else UNITS, default=None, return_dtype=pl.Int64)
        unit = unit.set(word.is_null(), self.unit or 1)
        digits = pl.select(self.marks.plain(pl.lit(number), is_count=self.is_count)).to_series()
        whole, fraction = digits.str.extract_groups(r"^([0-9]{1,18})(?:\.([0-9]{1,18}))?$").struct.unnest()
        is_assumed = (number.str.contains(_DOUBTFUL) & fraction.is_not_null()).fill_null(False)
        if self.marks.assumes_points:
            assumed = lines.filter(is_assumed & (unit > 1)).to_list()
            found.warn("The point in a number such as 1.234 is read as a decimal point.", assumed)
        # In units of 10⁻¹⁸, so that no float rounds it.
        part = pl.lit(fraction.fill_null("").str.pad_end(18, "0")).cast(pl.Int128)
        size = pl.lit(whole).cast(pl.Int128) * unit + (part * unit + 10**18 // 2) // 10**18
        return _within_limit(pl.when(pl.lit(unit > 1) | ((part == 0) & ~is_assumed)).then(size))

    def _careful(self, text: str) -> int:
        if len(text) > 60 or not (parts := _CELL.fullmatch(text)) or (self.is_count and parts[2]):
            raise ValueError(f"{text[:60]!r} is not a {'count' if self.is_count else 'size such as 2.5 TB'}.")
        unit = UNITS.get(parts[2].lower()) if parts[2] else self.unit or 1
        if unit is None:
            return sizes.parse(text.replace(",", "."))
        is_tiny = re.fullmatch(r"[0-9](?:[.,][0-9]+)?[Ee]-[0-9]{1,2}", parts[1])
        number = Decimal(parts[1].replace(",", ".")) if is_tiny else values.number(parts[1])
        if unit == 1 and number != int(number):
            fix = "" if self.is_count else " of bytes. Give its unit"
            raise ValueError(f"{text!r} is not a whole number{fix}.")
        return checked_size(round(Fraction(number) * unit))


def _within_limit(amounts: pl.Expr) -> pl.Series:
    within = pl.when(amounts.is_between(0, sizes.MOST_BYTES)).then(amounts)
    return pl.select(within.cast(pl.Int64)).to_series()
