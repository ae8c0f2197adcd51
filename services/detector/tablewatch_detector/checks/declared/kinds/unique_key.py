"""`unique_key`: no two rows have the same key. As in GROUP BY, NULL equals NULL."""

from collections.abc import Sequence

from tablewatch_detector.checks.declared.queries.plans import Aggregate, CountPlan
from tablewatch_detector.checks.declared.queries.rows import CheckContext, column


def plan(key: Sequence[str], context: CheckContext) -> CountPlan:
    """Count the rows beyond the first of each key."""
    rows, columns, named = context.rows, [column(path) for path in key], ", ".join(key)
    # As JSON a key is one value that is never NULL, so it can be counted in a shared read.
    fields = ", ".join(f"{each} AS k{index}" for index, each in enumerate(columns))
    surplus = f"COUNT(*) - COUNT(DISTINCT TO_JSON_STRING(STRUCT({fields})))"
    # Two fields such as a.id and b.id need names of their own.
    shown = [
        f"{each} AS {column(path.replace('.', '_'))}" if "." in path else each
        for path, each in zip(key, columns, strict=True)
    ]
    places = ", ".join(str(index + 1) for index in range(len(key)))
    return CountPlan(
        rows.clause(),
        [Aggregate(surplus, named, f"with the same {named} as an earlier row")],
        f"one row for each {named}",
        lambda _: (
            f"SELECT {', '.join(shown)}, COUNT(*) AS rows_with_key\n{rows.clause()}\n"
            f"GROUP BY {places}\nHAVING COUNT(*) > 1"
        ),
    )
