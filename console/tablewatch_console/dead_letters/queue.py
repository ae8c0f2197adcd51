"""The dead letters that one command works on."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages.topology import SERVICES
from tablewatch.text import counted, one_line
from tablewatch.times import utc_now
from tablewatch_console.dead_letters.leases import Leases
from tablewatch_console.dead_letters.letters import DeadLetter
from tablewatch_console.dead_letters.subscription import PubSubSubscription


@dataclass(frozen=True, slots=True)
class LeasedQueue:
    """Dead letters, oldest first, which no other command sees while they are leased."""

    project: str
    letters: Sequence[DeadLetter]
    leases: Leases

    def tally(self) -> str:
        """The count, as in `3 dead letters (detector 2, notifier 1)`."""
        counts = Counter(letter.service.name for letter in self.letters)
        each = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        return f"{counted(len(self.letters), 'dead letter')} ({each})"


@contextmanager
def leased_queue(
    project: str, service: str, ids: Sequence[str], wait: timedelta, say: Callable[[str], None]
) -> Iterator[LeasedQueue]:
    """The letters with these ids, or all. Read errors and unknown ids raise afterwards."""
    services = [one for one in SERVICES if service in (one.name, "all")]
    with Leases({one: PubSubSubscription(project, one) for one in services}) as leases:
        letters = leases.gather(utc_now(), wait.total_seconds(), ids)
        yield LeasedQueue(project, letters, leases)
    if leases.late:
        say(f"Left {counted(leases.late, 'dead letter')} that came after this command began.")
    missing = sorted(set(ids) - {letter.id for letter in letters})
    if leases.problems and (missing or not ids):
        raise Unavailable("\n".join(leases.problems))
    if missing:
        raise BadInput(
            f"no dead letter in {project} has the id {one_line(', '.join(missing))}: it was "
            "replayed or dropped, or another `dlq` command holds it"
        )
    if not letters and not leases.late:
        say(f"No dead letters{'' if service == 'all' else f' for the {service}'} in {project}.")
