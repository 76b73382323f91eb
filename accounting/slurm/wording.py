"""How people are told where and why a group is stopped. What a payer has left is never given."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import product

from django.conf import settings
from django.urls import reverse

from accounting.billing.budgets.spending import Status
from accounting.billing.models import Issuer
from accounting.billing.models.allocations import unit_name
from accounting.common.tables import grouped, some
from accounting.slurm.costs import ANY_TYPE, NO_GPUS, OTHER_TYPE, Place
from accounting.slurm.models import SlurmGate
from accounting.slurm.stopping import Pool, Standing, State, Verdicts

REASONS = {
    State.EMPTY: "no allocation that covers them has anything left",
    State.LIMITED: "a budget that is marked as a limit is used up",
}


def stops(standings: Iterable[Standing], cluster: str) -> Iterator[str]:
    """Yield a sentence for each standing that is stopped for some jobs, with its balance."""
    for standing in standings:
        holder = f"Group {standing.group}" + (f" ({standing.part})" if standing.part else "")
        for state in (each for each in REASONS if each in standing.verdicts.felt):
            jobs = _jobs(standing.verdicts, state, cluster)
            yield f"{holder} is stopped for {jobs}: {REASONS[state]}. {balance(standing)}"


@lru_cache(32)
def _jobs(verdicts: Verdicts, state: State, cluster: str) -> str:
    if State.OPEN in verdicts.felt:
        return f"{places(verdicts.where(state), verdicts.by_place)} on {cluster}"
    return f"jobs on {cluster}" + (", except free ones" if State.FREE in verdicts.felt else "")


def balance(standing: Standing) -> str:
    pools = sorted(standing.pools, key=lambda pool: pool.left > 0)
    told = list(dict.fromkeys(map(_pool, pools)))
    return f"Balance: {some(told, 8)}." if told else "It has no allocation that is running."


def _pool(pool: Pool) -> str:
    source, rest = pool.source, "is not used up" if pool.left else "is used up"
    if isinstance(source, Status):
        if pool.payer is not None:
            return f"a payer's limit {rest}"
        bound = "" if source.is_complete or not pool.left else "at most "
        return f"{bound}{_amount(pool)} {source.unit} left of a limit of {grouped(source.limit)}"
    given = source.allocation
    named = (f"{kind} {name}" for kind, name in (("queue", given.queue), ("QOS", given.qos)) if name)
    where = f" for {place}" if (place := " with ".join(named)) else ""
    if pool.payer is not None:
        return f"a payer's {'prepayment' if given.prepaid else 'allocation'}{where} {rest}"
    return (
        f"{_amount(pool)} of {grouped(given.amount)} {unit_name(given.unit, settings.CURRENCY)} left{where}"
    )


def _amount(pool: Pool) -> str:
    """Spell what is left to two places, unless that would make it look like nothing."""
    return grouped(round(pool.left, 2) or pool.left)


def places(found: Collection[Place], everywhere: Collection[Place]) -> str:
    """Name the jobs of some places, as in `jobs in queue cpu`."""
    axes = [list(dict.fromkeys(names)) for names in zip(*everywhere, strict=True)]
    wanted, rest, told = set(found), set(found), []
    while rest:
        # Each block is widened in turn for as long as it stays among the places.
        block = [[name] for name in min(rest)]
        for axis in (2, 1, 0):
            block[axis] = [
                name
                for name in axes[axis]
                if wanted.issuperset(product(*block[:axis], [name], *block[axis + 1 :]))
            ]
        rest.difference_update(product(*block))
        queues, qos = _names("queue", block[0], axes[0]), _names("QOS", block[1], axes[1])
        told.append(f"jobs{queues and ' in '}{queues}{qos and ' with '}{qos}{_gpus(block[2], axes[2])}")
    return some(told)


def _names(kind: str, names: list[str], known: list[str]) -> str:
    if "" not in names:
        return f"{kind} {_listed(names, 'or')}"
    others = [name for name in known if name not in names]
    return f"any {kind} but {_listed(others, 'and')}" if others else ""


def _listed(names: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _gpus(names: list[str], known: list[str]) -> str:
    if names in (known, known[1:], known[:1]):
        return "" if names == known else f" that have {'no ' * (NO_GPUS in names)}GPUs"
    words = {NO_GPUS: "no", ANY_TYPE: "untyped", OTHER_TYPE: "other"}
    return f" that have {' or '.join(words.get(name, name) for name in names)} GPUs"


def where_to_ask() -> str:
    """Return the sentence that says where to ask for more."""
    if own := SlurmGate.current().ask_at:
        return f"Ask for more at {own}"
    if settings.PUBLIC_URL:
        return f"The group's leader can ask for more at {settings.PUBLIC_URL}{reverse('admin:index')}"
    address = Issuer.objects.exclude(email="").values_list("email", flat=True).first()
    return f"Ask for more at {address}" if address else "Ask the computing centre for more."
