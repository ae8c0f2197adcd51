"""The properties of a single value that are counted for every column."""

from dataclasses import dataclass
from enum import Enum

_PLACEHOLDERS = (
    r"(?i)^\s*(|null|\(null\)|<null>|\\N|nil|none|nan|-?inf|#?n/a|undefined|unknown|missing|-+|\?+"
    r"|-9999?(\.0)?|(0000-00-00|0001-01-01|1900-01-01|1970-01-01|9999-12-31)([ T].*)?)\s*$"
)


class TraitGroup(Enum):
    """Traits of one group are judged alike."""

    MISSING = "missing"
    SPELLING = "spelling"
    FORMAT = "format"
    SIGN = "sign"
    UNJUDGED = "unjudged"


@dataclass(frozen=True, slots=True)
class Trait:
    """A condition on a value. Its name is stored."""

    name: str
    group: TraitGroup
    phrase: str
    """What follows the column's name in a sentence."""
    sql: str
    """Over `{value}`, any value as a string; `{text}`, a STRING column's; and `{number}`."""


def _contains(name: str, what: str, pattern: str, group: TraitGroup = TraitGroup.FORMAT) -> Trait:
    return Trait(name, group, f"has {what}", f"REGEXP_CONTAINS({{text}}, r'{pattern}')")


_MIXED = " AND {text} != UPPER({text}) AND {text} != LOWER({text})"
_STARTS_LOWER = r"REGEXP_CONTAINS({text}, r'^\PL*\p{{Ll}}')"

# Where several move in one column, the first is the one that is reported.
TRAITS = (
    Trait(
        "placeholder",
        TraitGroup.MISSING,
        "is blank or a placeholder",
        f"REGEXP_CONTAINS({{value}}, r'{_PLACEHOLDERS}')",
    ),
    Trait("zero", TraitGroup.MISSING, "is zero", "{number} = 0"),
    Trait("negative", TraitGroup.SIGN, "is negative", "{number} < 0"),
    Trait("padded", TraitGroup.SPELLING, "has spaces around it", "{text} != TRIM({text})"),
    _contains(
        "garbled", "wrongly decoded characters", r"\x{{FFFD}}|[ÂÃ][\x80-\xBF]", TraitGroup.SPELLING
    ),
    Trait(
        "upper",
        TraitGroup.SPELLING,
        "is in upper case",
        "{text} = UPPER({text}) AND {text} != LOWER({text})",
    ),
    Trait(
        "lower",
        TraitGroup.SPELLING,
        "is in lower case",
        "{text} = LOWER({text}) AND {text} != UPPER({text})",
    ),
    Trait("capitalized", TraitGroup.SPELLING, "is capitalized", f"NOT {_STARTS_LOWER}{_MIXED}"),
    Trait("mixed_case", TraitGroup.SPELLING, "is in mixed case", _STARTS_LOWER + _MIXED),
    Trait("number", TraitGroup.FORMAT, "is a number", "{number} IS NOT NULL"),
    Trait("fraction", TraitGroup.UNJUDGED, "has a fraction", "{number} != FLOOR({number})"),
    _contains("date", "the form YYYY-MM-DD", r"^\d\d\d\d-\d\d-\d\d"),
    _contains("leading_zero", "leading zeros", r"^0\d+$"),
    _contains("letter", "a letter", r"\pL"),
    _contains("digit", "a digit", r"\d"),
    _contains("space", "a space", r"\S\s+\S"),
    _contains("dash", "a dash", r".-"),
    _contains("slash", "a slash", "/"),
    _contains("colon", "a colon", ":"),
    _contains("comma", "a comma", ","),
    _contains("underscore", "an underscore", "_"),
    _contains("at_sign", "an @", "@"),
    _contains("quote", "quotes around it", r"^[\x22\x27].*[\x22\x27]$"),
)
BY_NAME = {trait.name: trait for trait in TRAITS}
