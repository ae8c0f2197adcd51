"""Which times a rewind moves."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.state.rewind import rewound

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
BEFORE, SOON, LATER = (NOW + timedelta(minutes=n) for n in (-1, 5, 180))


@dataclass(frozen=True)
class Row:
    recorded_at: datetime
    until: datetime
    repeat_at: datetime


@pytest.mark.parametrize(("lease", "kept_until"), [(SOON, SOON), (LATER, BEFORE)])
def test_a_persons_deadline_and_a_claim_with_the_right_time_are_kept(lease, kept_until):
    assert rewound(Row(LATER, LATER, lease), BEFORE, NOW) == Row(BEFORE, LATER, kept_until)
