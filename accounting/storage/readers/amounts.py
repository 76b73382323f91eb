"""A table's columns of sizes and counts, with either decimal mark, and with or without units."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

import polars as pl

from accounting.common.sheets import values
from accounting.storage import sizes
from accounting.storage.readers.collecting import Collector, checked_size

_PREFIXES = {"k": "kilo kibi", "m": "mega mebi", "g": "giga gibi", "t": "tera tebi", "p": "peta pebi"}
UNITS = sizes.UNITS | {
    f"{prefix}byte{plural}": size
    for prefix, size in [("", 1)]
    + [
        (word, sizes.UNITS[letter + ending])
        for letter, words in _PREFIXES.items()
        for word, ending in zip(words.split(), ("b", "ib"), strict=True)
    ]
    for plural in ("", "s")
}
# A letter alone is known too, so that it can be called ambiguous.
UNIT = "|".join([*UNITS, *"kmgtp"])
# Below it, a number with no unit is more likely to have lost one than to be bytes.
SMALL = 10**6
_OTHER_MARK = {".": ",", ",": "."}
_CELL = re.compile(r"(.*?[0-9.])\s*([a-z]*)", re.IGNORECASE)


@dataclass
class Amounts:
    """Reads one column, a batch of cells at a time."""

    # The bytes of the heading's unit. A count has the unit 1, and no other in its cells.
    unit: int | None
    is_count: bool = False
    # The decimal mark, if the kind of file suggests one.
    usual_mark: str = ""
    # Whether the table names a unit elsewhere, which may be meant for this column too.
    unit_nearby: bool = False
    _marks: set[str] = field(default_factory=set)

    def read(self, cells: pl.Series, lines: pl.Series, found: Collector) -> tuple[pl.Series, pl.Series]:
        """Return each cell's amount, and the reason if it is bad. Both are null for an empty cell."""
        amounts = self._plain(cells, lines, found)
        reasons: dict[str, str] = {}
        if len(odd := cells.filter(amounts.is_null() & (cells != "")).unique()):
            read: dict[str, int] = {}
            for text in odd:
                try:
                    read[text] = self._careful(text[:100])
                except ValueError as error:
                    reasons[text] = str(error)
            amounts = amounts.fill_null(cells.replace_strict(read, default=None, return_dtype=pl.Int64))
            found.warn(
                "A spreadsheet may have rounded a number such as 1.2E+12. It is read as it stands.",
                lines.filter(cells.is_in([text for text in read if values.rounding(text)])).to_list(),
            )
        why = cells.replace_strict(reasons, default=None, return_dtype=pl.String)
        if self.unit is None:
            is_bare = (amounts > 0) & ~cells.str.contains("[bB]")
            is_small = is_bare & (amounts < SMALL)
            if self.unit_nearby and not (is_bare & ~is_small).any():
                reason = "It has no unit, and is too small to be bytes. Put the unit into the heading."
                why = why.set(is_small.fill_null(False), reason)
            elif not (is_bare & ~is_small).any():
                found.warn(
                    "A small size has no unit, and is read as bytes.", lines.filter(is_small).to_list()
                )
        return amounts, why

    def _plain(self, cells: pl.Series, lines: pl.Series, found: Collector) -> pl.Series:
        """Read all at once the cells that leave no doubt."""
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == (cells == "").sum():
            return _within_limit(pl.lit(whole).cast(pl.Int128) * (self.unit or 1))
        number = cells.str.extract(r"^([0-9][0-9.,]*) ?[a-zA-Z]*$")
        word = cells.str.extract("([a-zA-Z]+)$").str.to_lowercase()
        unit = word.replace_strict({} if self.is_count else UNITS, default=None, return_dtype=pl.Int64)
        unit = unit.set(word.is_null(), self.unit or 1)
        # 1.234 is either, so it takes the mark that the column's other cells have.
        doubtful = number.str.contains("^[1-9][0-9]{0,2}[.,][0-9]{3}$").fill_null(False)
        for mark, other in _OTHER_MARK.items():
            shows_mark = rf"^[0-9{other}]+[{mark}][0-9]+$|^[0-9]+([{other}][0-9]{{3}}){{2,}}$"
            if number.filter(~doubtful).str.contains(shows_mark).any():
                self._marks.add(mark)
        mark = min(self._marks, default=self.usual_mark or ".")
        if len(self._marks) != 1:
            assumed = doubtful & number.str.contains("[.]") & (unit > 1)
            assumed &= bool(self.usual_mark and not self._marks)
            found.warn("The point in 1.234 is read as a decimal point.", lines.filter(assumed).to_list())
            number = number.set((doubtful & ~assumed).fill_null(True), None)
        other = _OTHER_MARK[mark]
        digits = rf"[0-9]{{1,18}}|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}}){{1,5}}"
        parts = number.str.extract_groups(rf"^({digits})(?:[{mark}]([0-9]{{1,18}}))?$").struct.unnest()
        whole = parts["1"].str.replace_all(other, "", literal=True).cast(pl.Int128)
        fraction = parts["2"].fill_null("").str.pad_end(18, "0").cast(pl.Int128)
        factor = unit.set(
            ((unit == 1) & ((fraction > 0) | doubtful & parts["2"].is_not_null())).fill_null(True), None
        )
        return _within_limit(pl.lit(whole) * factor + (pl.lit(fraction) * factor + 10**18 // 2) // 10**18)

    def _careful(self, text: str) -> int:
        if not (parts := _CELL.fullmatch(text)) or (self.is_count and parts[2]):
            raise ValueError(f"{text!r} is not {'a count' if self.is_count else 'a size such as 2.5 TB'}.")
        number = values.number(parts[1])
        unit = UNITS.get(parts[2].lower()) if parts[2] else self.unit or 1
        if unit is None:
            return sizes.parse(text.replace(",", "."))
        if unit == 1 and number != int(number):
            raise ValueError(
                f"{text!r} is not a whole number{'' if self.is_count else ' of bytes. Give its unit'}."
            )
        return checked_size(round(Fraction(number) * unit))


def _within_limit(amounts: pl.Expr) -> pl.Series:
    return pl.select(
        pl.when(amounts.is_between(0, sizes.MOST_BYTES)).then(amounts).cast(pl.Int64)
    ).to_series()
