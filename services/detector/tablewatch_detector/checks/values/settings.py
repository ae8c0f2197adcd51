"""One table's settings for the check, with the config's defaults filled in."""

import hashlib
from dataclasses import dataclass
from datetime import date
from typing import Self
from zoneinfo import ZoneInfo

from tablewatch.config import Config
from tablewatch.config.keys.value_check import ValueOptions
from tablewatch.config.model import Settings

CHECK = "values"
_MARGIN_FACTORS = {"low": 1.4, "normal": 1.0, "high": 0.75}


@dataclass(frozen=True, slots=True)
class ValueSettings:
    """What decides how a table is read and judged."""

    options: ValueOptions
    zone: ZoneInfo
    max_bytes: int
    show_values: bool
    margin_factor: float
    """Multiplies every margin."""
    holidays: frozenset[date]
    """Days that are neither judged nor learned from."""

    @classmethod
    def of(cls, settings: Settings, config: Config) -> Self:
        """The settings as they are if the check is on."""
        options = settings.values if isinstance(settings.values, ValueOptions) else ValueOptions()
        shown = config.checks_show_values if options.show_values is None else options.show_values
        max_bytes = options.max_bytes or config.checks_max_bytes
        factor, holidays = _MARGIN_FACTORS[settings.sensitivity], config.holidays_for(settings)
        return cls(options, config.timezone, max_bytes, shown, factor, holidays)

    @property
    def digest(self) -> str:
        """A hash of all that a stored baseline depends on."""
        own = self.options
        parts = (own.columns, own.ignore, own.date_column, self.zone.key, self.show_values)
        return hashlib.sha256(repr((*parts, self.margin_factor)).encode()).hexdigest()[:12]
