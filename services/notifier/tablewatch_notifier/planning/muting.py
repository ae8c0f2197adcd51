"""Which incidents a silence or a quiet window holds back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tablewatch.config import Config
from tablewatch.messages.commands import Silence
from tablewatch.messages.findings import Finding, Tier
from tablewatch.names import Pattern, split_name


@dataclass(frozen=True, slots=True)
class Muting:
    """What is muted at one moment: patterns and tiers, where none of either means any."""

    rules: Sequence[tuple[Sequence[Pattern], Sequence[Tier]]]
    snoozes: Sequence[Silence] = ()

    @classmethod
    def at(cls, now: datetime, silences: Sequence[Silence], config: Config) -> Self:
        """The silences and quiet windows that are in force."""
        windows = [w for w in config.quiet_windows if w.ends_at(now, config.timezone)]
        live = [each for each in silences if now < each.until]
        return cls(
            [
                *(([Pattern.parse(each.pattern)], ()) for each in live if not each.only),
                *((window.tables, window.tiers) for window in windows),
            ],
            [each for each in live if each.only],
        )

    def mutes(self, finding: Finding) -> bool:
        """Whether alerts and reminders of the finding are held back."""
        if not (self.rules or self.snoozes):
            return False
        names = [split_name(name) for name in finding.names]
        return any(each.covers(finding) for each in self.snoozes) or any(
            (not tiers or finding.tier in tiers)
            and (not patterns or any(p.covers(*name) for p in patterns for name in names))
            for patterns, tiers in self.rules
        )
