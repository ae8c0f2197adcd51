"""Ticks of each kind at each size, with and without the real service's slowness."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from benchmarks.scale.ageing import age_profiles
from benchmarks.scale.estate import estate
from benchmarks.scale.report import MIB, Broken, Section, Target, progress
from benchmarks.scale.revision import Code
from benchmarks.scale.services import REQUEST_LATENCY, STATEMENT_LATENCY, Cost, services
from benchmarks.scale.shape import DESCRIPTION, VARIED

FIRST, QUIET, TENTH, STALE = KINDS = ("first", "quiet", "a tenth written", "all stale")
SMALL, MEDIUM, LARGE = SIZES = (1_000, 10_000, 100_000)
MOST_JOBS, MOST_GROWTH, MOST_MIB, ACK_SECONDS = 15, 12, 500, 600
MOST_CPU_SHARE = 0.25

Costs = Mapping[tuple[int, bool, str], Cost]
"""By the number of tables, whether latency was added, and the kind of tick."""

_METHOD = (
    f"{DESCRIPTION} Each service is its deployed app in a process of its own, with every default "
    "check and its state in the BigQuery stand-in. After the first tick, profiles are given a year "
    "of learning. In a quiet tick only the five-minute tables have been written. "
    "Messages are pushed one at a time, so wall time is the sum over all pushes and "
    "includes the stand-in's own work. CPU and peak memory are those of the detector, statuslog "
    f"and notifier. Latency adds {REQUEST_LATENCY * 1000:g} ms to each request and "
    f"{STATEMENT_LATENCY:g} s to each statement. Bytes are billed at no less than 10 MB for each "
    "table that a statement reads; `__TABLES__` counts as free."
)
_HEADER = (
    *(
        "Code",
        "Tables",
        "Latency",
        "Tick",
        "Wall s",
        "Longest push s",
        "Stand-in CPU s",
        "CPU s",
        "Peak MiB",
    ),
    *("Requests", "Jobs", "Statements", "Billed MiB"),
)


def run(
    sizes: Sequence[int], latencies: Sequence[bool], profiles: Path | None, codes: Sequence[Code]
) -> Section:
    """Measure each tree; with `profiles`, leave a cProfile file there for each tick and service.

    The targets and the profiles are for the first tree.
    """
    costs: dict[Code, dict[tuple[int, bool, str], Cost]] = {code: {} for code in codes}
    broken = []
    for tables, slow, code in product(sizes, latencies, codes):
        what = f"{tables:,} tables{' with latency' * slow}, {code.name}"
        progress(f"Ticks at {what}")
        try:
            for kind, cost in _play(tables, slow, profiles if code == codes[0] else None, code):
                costs[code][tables, slow, kind] = cost
        except Broken as error:  # The others are still worth having.
            progress(str(error))
            broken.append(f"{what}: {str(error)[:100]}")
    sound = Target("Every tick ends with the right verdicts", not broken, "; ".join(broken))
    rows = [[code.name, *_row(*key, cost)] for code in codes for key, cost in costs[code].items()]
    ours = costs[codes[0]]
    shares = [cpu_share(ours, costs[code], code.name) for code in codes[1:]]
    return Section("Ticks", _METHOD, _HEADER, rows, [sound, *shares, *targets(ours)])


def cpu_share(ours: Costs, theirs: Costs, revision: str) -> Target:
    """A quiet tick's CPU against another revision's, at the largest size that both reached."""
    goal = f"A quiet tick at {LARGE:,} tables takes a quarter of the CPU of {revision}"
    key = max((key for key in ours.keys() & theirs.keys() if key[2] == QUIET), default=None)
    if key is None:
        return Target(goal, None)
    share = ours[key].own_cpu / theirs[key].own_cpu
    met = share <= MOST_CPU_SHARE if key[0] == LARGE else None
    return Target(goal, met, f"{share:.2f} of it at {key[0]:,} tables")


def _play(tables: int, slow: bool, profiles: Path | None, code: Code) -> Iterator[tuple[str, Cost]]:
    with estate(tables, shape=VARIED) as watched, services(watched, code) as running:
        faults = watched.warehouse.faults

        def measure(kind: str, expected: str = "OK") -> tuple[str, Cost]:
            faults.request_latency = REQUEST_LATENCY * slow
            faults.statement_latency = STATEMENT_LATENCY * slow
            name = f"{tables}{'-latency' * slow}-{kind.replace(' ', '-')}"
            cost = running.tick(expected, profiles and profiles / name)
            faults.clear()
            return kind, cost

        yield measure(FIRST)
        age_profiles(watched, code)
        watched.pass_hours()
        running.tick()  # Whatever follows from the ageing is over after this one.
        watched.pass_hours()
        yield measure(TENTH)
        watched.pass_minutes(10)
        yield measure(QUIET)
        watched.pass_hours(50, writing=False)  # Past the limit of a table with no known rhythm too.
        told = len(watched.slack.messages)
        cost = measure(STALE, "STALE")
        alerts = [each for each in watched.slack.messages[told:] if " stale" in each.plain_text]
        if len(alerts) != 1:
            raise Broken(f"Slack got {len(alerts)} alerts, not one summary")
        yield cost


def _row(tables: int, slow: bool, kind: str, cost: Cost) -> list[str]:
    usage = cost.usage
    return [
        *(f"{tables:,}", "added" if slow else "none", kind),
        *(f"{cost.wall:.1f}", f"{cost.longest:.1f}", f"{cost.stand_in_cpu:.1f}"),
        " / ".join(f"{seconds:.2f}" for seconds in cost.cpu.values()),
        " / ".join(f"{peak / MIB:.0f}" for peak in cost.peak.values()),
        *(f"{n:,}" for n in (usage.requests, usage.jobs, usage.statements)),
        f"{usage.bytes_billed / MIB:,.0f}",
    ]


def targets(costs: Costs) -> Iterator[Target]:
    """The targets of scale. One that lacks some of its ticks can be missed, but not met."""

    def worst(goal: str, figures: Sequence[float], wanted: int, most: float, form: str) -> Target:
        if not figures:
            return Target(goal, None)
        met = (len(figures) >= wanted or None) if max(figures) <= most else False
        return Target(goal, met, form.format(max(figures)))

    for tables in (SMALL, LARGE):
        goal = f"At most {MOST_JOBS} jobs in a quiet tick at {tables:,} tables"
        quiet = [c.usage for (n, _, kind), c in costs.items() if (n, kind) == (tables, QUIET)]
        statements = max((usage.statements for usage in quiet), default=0)
        form = f"{{}} jobs, of {statements} statements"
        yield worst(goal, [usage.jobs for usage in quiet], 1, MOST_JOBS, form)
    growth = [
        costs[LARGE, False, kind].wall / costs[MEDIUM, False, kind].wall
        for kind in (QUIET, TENTH, STALE)
        if {(LARGE, False, kind), (MEDIUM, False, kind)} <= costs.keys()
    ]
    goal = f"From {MEDIUM:,} to {LARGE:,} tables, at most {MOST_GROWTH} times the time"
    yield worst(goal, growth, 3, MOST_GROWTH, "{:.1f} times, at worst")
    peaks = [max(c.peak.values()) / MIB for (n, _, _), c in costs.items() if n == LARGE]
    goal = f"At most {MOST_MIB} MiB a service at {LARGE:,} tables"
    yield worst(goal, peaks, len(KINDS), MOST_MIB, "{:,.0f} MiB")
    pushes = [c.longest for (n, slow, _), c in costs.items() if n == LARGE and slow]
    goal = f"Each push inside the {ACK_SECONDS} s ack deadline at {LARGE:,} tables, with latency"
    yield worst(goal, pushes, len(KINDS), ACK_SECONDS, "{:.0f} s")
