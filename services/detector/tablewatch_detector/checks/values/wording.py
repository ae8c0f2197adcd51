"""An anomaly as a sentence, and as the query that shows its rows."""

from collections.abc import Sequence
from datetime import date

from tablewatch.text import one_line
from tablewatch_detector.checks.values.judging import measures
from tablewatch_detector.checks.values.judging.anomalies import Anomaly
from tablewatch_detector.checks.values.reading.profile import Labels
from tablewatch_detector.checks.values.reading.query import condition, short_hash
from tablewatch_detector.checks.values.reading.source import ProfiledTable
from tablewatch_detector.checks.values.reading.traits import BY_NAME

_MAX_NAMED = 4
_MAX_ROWS = 100


def day_text(day: date) -> str:
    """`14 Nov`."""
    return f"{day.day} {day:%b}"


def percent(share: float) -> str:
    """A share as a number of percent, which is 0 or 100 only if the share is exactly that."""
    for digits in (0, 1, 2):
        if (text := f"{100 * share:.{digits}f}").strip("0.") and float(text) < 100:
            return text
    return f"{100 * share:.0f}"


def sentence(anomaly: Anomaly, day: date, labels: Labels) -> str:
    """`city is NULL in 31% of rows on 14 Nov, usually 0 to 2%`."""
    column, measure, on = anomaly.column, anomaly.measure, f"on {day_text(day)}"
    low, high = percent(anomaly.low), percent(anomaly.high)
    usually = f"usually {low}%" if low == high else f"usually {low} to {high}%"
    share = f"{percent(anomaly.value)}% of rows {on}, {usually}"
    if key := measures.category_of(measure):
        label = labels.get(column, {}).get(key)
        value = "one of its usual values" if label is None else f'"{one_line(label)}"'
        lost = "lost" if anomaly.value == 0 else "nearly lost"
        return f"{column} has {lost} {value} {on}, {usually} of rows"
    match measure:
        case measures.DUPLICATES:
            return f"duplicates make up {share}"
        case measures.NULLS:
            return f"{column} is NULL in {share}"
        case measures.REPEATS:
            return (
                f"{column} was always unique, but repeats in {percent(anomaly.value)}% of rows {on}"
            )
        case measures.COMMONEST:
            return f"{column} has one and the same value in {share}"
        case measures.FROZEN:
            return (
                f"{column} has the same values {on} as the day before, though they always changed"
            )
        case measures.SIZE:
            return f"{column} is about {_times(anomaly.value - anomaly.middle)} its usual size {on}"
        case measures.LENGTH:
            return (
                f"{column} is {anomaly.value:.0f} characters long on average {on}, "
                f"usually {anomaly.middle:.0f}"
            )
    return f"{column} {BY_NAME[measure].phrase} in {share}"


def _times(log_ratio: float) -> str:
    # Rounded to a near power of ten, or noise would show a factor of 100 as 93.
    power = abs(log_ratio)
    factor = 10 ** (round(power) if round(power) and abs(power - round(power)) < 0.12 else power)
    text = f"{float(f'{factor:.2g}'):,.1f}".removesuffix(".0")
    return f"{text} times" if log_ratio > 0 else f"1/{text} of"


def reason(found: Sequence[tuple[date, Anomaly]], labels: Labels) -> str:
    """A sentence for each of the first few anomalies, and the names of the other columns."""
    sentences = [sentence(anomaly, day, labels) for day, anomaly in found[:_MAX_NAMED]]
    if others := [anomaly.column for _, anomaly in found[_MAX_NAMED:]]:
        sentences.append(f"also unusual: {', '.join(dict.fromkeys(others))}")
    return "; ".join(sentences)


def reported(anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    """The first anomaly of each column. Duplicated rows already explain a key that repeats."""
    duplicated = any(each.measure == measures.DUPLICATES for each in anomalies)
    first: dict[str, Anomaly] = {}
    for anomaly in anomalies:
        if not (duplicated and anomaly.measure == measures.REPEATS):
            first.setdefault(anomaly.column, anomaly)
    return list(first.values())


def evidence(source: ProfiledTable, anomaly: Anomaly, day: date, usual_day: date) -> str:
    """The query that shows the rows behind an anomaly; `usual_day` is a day without it."""
    measure, today = anomaly.measure, [(day, day)]
    if measure == measures.DUPLICATES:
        cells = ", ".join(f"{each.sql} AS c{n}" for n, each in enumerate(source.columns, 1))
        places = ", ".join(str(n) for n in range(1, len(source.columns) + 1))
        return _repeated(cells, source.rows(today), places)
    column = next(each for each in source.columns if each.name == anomaly.column)
    if measure in (measures.REPEATS, measures.COMMONEST):
        return _repeated(f"{column.sql} AS value", source.rows(today), "1")
    if measure == measures.NULLS:
        test = f"{column.sql} IS NULL"
    elif measure in BY_NAME:
        test = condition(BY_NAME[measure].sql, column)
        test = test if anomaly.value > anomaly.high else f"NOT ({test})"
    elif source.dated_by is None and measures.category_of(measure):
        return _repeated(f"{column.sql} AS value", source.rows(today), "1")
    elif key := measures.category_of(measure):
        rows = source.rows([(usual_day, usual_day)], f"{short_hash(column.text)} = {int(key)}")
        return f"-- Such rows, on {day_text(usual_day)}\nSELECT *\n{rows}\nLIMIT {_MAX_ROWS}"
    else:
        test = f"{column.sql} IS NOT NULL"
    return f"SELECT *\n{source.rows(today, test)}\nLIMIT {_MAX_ROWS}"


def _repeated(cells: str, rows: str, places: str) -> str:
    return (
        f"SELECT {cells}, COUNT(*) AS copies\n{rows}\nGROUP BY {places}\nHAVING COUNT(*) > 1\n"
        f"ORDER BY copies DESC\nLIMIT {_MAX_ROWS}"
    )
