"""Pages of listings and of rows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from tablewatch_sandbox.bigquery.data.engine import Result
from tablewatch_sandbox.bigquery.data.values import wire_row

Json = dict[str, Any]
T = TypeVar("T")

_ROWS_PER_PAGE = 20_000
_TEXT_PER_PAGE = 10_000_000


def listing(
    key: str, items: Sequence[T], name: Callable[[T], str], show: Callable[[T], Json], args: Json
) -> Json:
    """Return a page of sorted items; the token is a name, so a deletion shifts no page."""
    size = min(int(args.get("maxResults") or 50), 1000)
    after = bytes.fromhex(args.get("pageToken", "")).decode()
    rest = [item for item in items if name(item) > after]
    page: Json = {key: [show(item) for item in rest[:size]]} if rest else {}
    if len(rest) > size:
        page["nextPageToken"] = name(rest[size - 1]).encode().hex()
    return page


def rows_page(result: Result, args: Mapping[str, Any]) -> Json:
    """Return the page of rows that a request's arguments or body ask for."""
    start = int(args.get("pageToken") or args.get("startIndex") or 0)
    end = start + min(int(args.get("maxResults", _ROWS_PER_PAGE)), _ROWS_PER_PAGE)
    sizes = (sum(len(v) for v in row if isinstance(v, str)) for row in result.rows[start:end])
    for count, total in enumerate(accumulate(sizes)):
        if count and total > _TEXT_PER_PAGE:
            end = start + count
            break
    flag = args.get("formatOptions", {}).get("useInt64Timestamp")
    micros = str(flag or args.get("formatOptions.useInt64Timestamp")).lower() == "true"
    page: Json = {"totalRows": str(len(result.rows))}
    if rows := result.rows[start:end]:
        page["rows"] = [wire_row(row, result.fields, micros) for row in rows]
    if start < end < len(result.rows):
        page["pageToken"] = str(end)
    return page
