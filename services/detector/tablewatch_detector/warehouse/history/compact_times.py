"""Many times in little memory: months of writes to 100,000 tables would not fit as datetimes."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import overload

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class CompactTimes(Sequence[datetime]):
    """Times that are given as epoch milliseconds, oldest first."""

    __slots__ = ("_millis",)

    def __init__(self, millis: Iterable[int]) -> None:
        self._millis = array("q", sorted(millis))

    def __len__(self) -> int:
        return len(self._millis)

    def __iter__(self) -> Iterator[datetime]:
        return map(_moment, self._millis)

    @overload
    def __getitem__(self, index: int) -> datetime: ...

    @overload
    def __getitem__(self, index: slice) -> list[datetime]: ...

    def __getitem__(self, index: int | slice) -> datetime | list[datetime]:
        if isinstance(index, slice):
            return [_moment(each) for each in self._millis[index]]
        return _moment(self._millis[index])

    def __or__(self, other: "CompactTimes") -> "CompactTimes":
        return CompactTimes({*self._millis, *other._millis})


def _moment(millis: int) -> datetime:
    return _EPOCH + _MILLISECOND * millis
