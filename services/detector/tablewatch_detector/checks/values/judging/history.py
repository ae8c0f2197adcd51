"""A table's recent days: its baseline, the flagged days, and when a change is adopted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Self

from tablewatch_detector.checks.values.judging.anomalies import Anomaly, Comparison, Key
from tablewatch_detector.checks.values.reading.profile import DayProfile

LEARNING_DAYS = 14
"""Nothing is judged until the baseline has this many days: each weekday twice."""
KEPT_DAYS = 42
ADOPT_AFTER_DAYS = 7
"""A change that is flagged on this many days in a row becomes the new normal."""
_WEEK = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class JudgedDay:
    """A day's profile, and what was unusual about it."""

    profile: DayProfile
    anomalies: tuple[Anomaly, ...] = ()

    @property
    def day(self) -> date:
        """Its date."""
        return self.profile.day

    @property
    def keys(self) -> set[Key]:
        """The columns and measures that were flagged."""
        return {anomaly.key for anomaly in self.anomalies}


@dataclass(frozen=True, slots=True)
class DayHistory:
    """The latest days, oldest first. Those without anomalies are the baseline."""

    days: tuple[JudgedDay, ...] = ()
    restarts: Mapping[Key, date] = field(default_factory=dict)
    """For a measure whose change was adopted, the first day that counts."""

    @property
    def baseline(self) -> list[DayProfile]:
        """The days that new ones are compared with."""
        return [each.profile for each in self.days if not each.anomalies]

    @property
    def flagged(self) -> list[JudgedDay]:
        """The flagged days among the last `ADOPT_AFTER_DAYS`."""
        return [each for each in self.days[-ADOPT_AFTER_DAYS:] if each.anomalies]

    def with_days(self, profiles: Iterable[DayProfile], margin_factor: float = 1.0) -> Self:
        """The history with these days judged, in place of any earlier reading of them."""
        history = self
        for profile in profiles:
            history = history._with_day(profile, margin_factor)
        return history

    def accepted(self) -> Self:
        """The history with the flagged days taken as normal."""
        return self._adopting({key for each in self.flagged for key in each.keys})

    def _with_day(self, profile: DayProfile, margin_factor: float) -> Self:
        before = [each for each in self.days if each.day < profile.day]
        after = [each for each in self.days if each.day > profile.day]
        baseline = [each.profile for each in before if not each.anomalies]
        anomalies: list[Anomaly] = []
        if len(baseline) >= LEARNING_DAYS:
            weekly = _weekly(before, profile.day)
            found = Comparison(profile, baseline, self.restarts, margin_factor).anomalies()
            anomalies = [anomaly for anomaly in found if anomaly.key not in weekly]
        days = (*before, JudgedDay(profile, tuple(anomalies)), *after)[-KEPT_DAYS:]
        restarts = {key: day for key, day in self.restarts.items() if day > days[0].day}
        history = replace(self, days=days, restarts=restarts)
        lasting = set.intersection(*(each.keys for each in days[-ADOPT_AFTER_DAYS:]))
        return history._adopting(lasting)

    def _adopting(self, keys: set[Key]) -> Self:
        """These measures are learned afresh, from the first recent day that flagged them."""
        if not keys:
            return self
        # A column's other anomalies come from the same change.
        columns = {column for column, _ in keys}
        restarts, days = dict(self.restarts), list(self.days[:-ADOPT_AFTER_DAYS])
        for each in reversed(self.days[-ADOPT_AFTER_DAYS:]):
            restarts |= dict.fromkeys(keys & each.keys, each.day)
        for each in self.days[-ADOPT_AFTER_DAYS:]:
            others = tuple(one for one in each.anomalies if one.column not in columns)
            days.append(replace(each, anomalies=others))
        return replace(self, days=tuple(days), restarts=restarts)


def _weekly(before: Iterable[JudgedDay], day: date) -> set[Key]:
    """What was flagged on this weekday in both of the last two weeks, and so is a new pattern."""
    keys = {each.day: each.keys for each in before}
    return keys.get(day - _WEEK, set()) & keys.get(day - 2 * _WEEK, set())


def new_anomalies(before: DayHistory, after: DayHistory) -> list[Anomaly]:
    """The anomalies of the latest day that no day of the week before it had."""
    known = {key for each in before.flagged for key in each.keys}
    return [each for each in after.days[-1].anomalies if each.key not in known]
