"""Storage and fees for the seeded test: each step is done to the product, and noted in plain dictionaries."""

from calendar import monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta
from fractions import Fraction

from accounting.models import Import
from tests.billing.issued import must

TB = 10**12
FIRST = date(2026, 1, 1)


class Disks:
    def __init__(self, site):
        self.site, self.chance = site, site.chance
        # By import, in the order of loading: the day, whether it is whole, and the bytes by name.
        self.pictures, self.withdrawn = {}, []
        self.rates, self.spaces, self.fees = {}, [], {}

    def day(self, within=110):
        return FIRST + timedelta(self.chance.randrange(within))

    def load(self, day, names=None):
        names = names or self.chance.choice([["geo", "bio"], ["geo", "bio"], ["geo"], ["bio"]])
        sizes = {name: self.chance.randrange(1, 9 * TB) for name in names}
        self.load_file(day, self.chance.random() < 0.7, sizes)

    def load_file(self, day, is_whole, sizes):
        rows = "".join(f"scratch,{name},{day},{size}\n" for name, size in sizes.items())
        path = self.site.file(f"filesystem,group,date,used\n{rows}")
        must("loadstorage", path, "--force", *["--partial"] * (not is_whole))
        self.pictures[Import.objects.first().pk] = day, is_whole, sizes

    def load_late(self):
        """It is for a closed month, if there is one."""
        self.load(self.day(28 * max(self.site.closed, 1)))

    def load_any(self):
        self.load(self.day())

    def correct(self):
        day, _, sizes = self.pictures[self.chance.choice(sorted(self.pictures))]
        self.load(day, [self.chance.choice(sorted(sizes))])

    def withdraw(self):
        if len(self.pictures) > 1:
            pk = self.chance.choice(sorted(self.pictures))
            must("withdrawimport", pk)
            self.withdrawn.append(self.pictures.pop(pk))

    def reload(self):
        if self.withdrawn:
            self.load_file(*self.withdrawn.pop())

    def set_rate(self, day=None):
        day, price = day or self.day(60), f"{self.chance.randrange(100, 9999) / 100}"
        free, on_day = self.chance.randrange(3), self.chance.choice([None, None, 15, 31])
        self.rates[day] = Fraction(price), free * TB, on_day
        options = [
            f"--price={price}",
            f"--free={free}TB",
            f"--from={day}",
            *[f"--on-day={on_day}"] * bool(on_day),
        ]
        must("setrate", "--resource=storage", "--force", *options)

    def allocate(self):
        group, (first, last) = self.chance.choice(["geo", "bio", "earth"]), sorted([self.day(), self.day()])
        self.spaces.append((group, first, last, TB))
        options = ["--unit=storage", "--amount=1TB", f"--from={first}", f"--to={last}", "--force"]
        must("allocate", self.site.name(group), *options)

    def set_fee(self):
        """A group's one fee begins on a fixed day, so setting it again moves its amount and its end."""
        group, last, amount = (
            self.chance.choice(["geo", "bio"]),
            self.day() + timedelta(9),
            self.chance.randrange(1, 999),
        )
        self.fees[group] = last, amount
        options = [f"--amount={amount}", "--per=year", "--from=2026-01-10", f"--to={last}", "--force"]
        must("setfee", self.site.name(group), "--description=Support", *options)

    def held(self, day):
        """Replay every picture up to the day, and return the bytes by group."""
        figures = {}
        for when in sorted({when for when, _, _ in self.pictures.values() if when <= day}):
            own = [each for each in self.pictures.values() if each[0] == when]
            if any(is_whole for _, is_whole, _ in own):
                figures = {}
            figures |= {name: (when, size) for _, _, sizes in own for name, size in sizes.items()}
        found = Counter()
        for name, (when, size) in figures.items():
            found[self.site.group_of(name, day)] += size * ((day - when).days < 35)
        return found

    def amounts(self):
        """The exact amount of each charge, by group, project, what it is for, and its funding's first day."""
        found = defaultdict(Fraction)
        for day in (FIRST + timedelta(offset) for offset in range(200)):
            length = monthrange(day.year, day.month)[1]
            if day.month > self.site.closed:
                break
            for group, (last, amount) in self.fees.items():
                if date(2026, 1, 10) <= day <= last:
                    found[group, "", "fee", self.site.span(group, "", day)] += Fraction(amount, 12 * length)
            if since := max((each for each in self.rates if each <= day), default=None):
                price, free, on_day = self.rates[since]
                for group, size in self.held(day.replace(day=min(on_day or day.day, length))).items():
                    given = sum(
                        n for whose, first, last, n in self.spaces if whose == group and first <= day <= last
                    )
                    above = Fraction(max(size - free - given, 0), TB * length)
                    found[group, "", ("storage", since), self.site.span(group, "", day)] += above * price
        return found
