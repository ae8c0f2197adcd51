"""A record and the faster `replace` behave as a frozen dataclass and the standard one do."""

import dataclasses

import pytest

from tablewatch.copying import record, replace


@pytest.mark.parametrize("copy", [replace, dataclasses.replace])
@pytest.mark.parametrize("decorator", [record(kw_only=True), dataclasses.dataclass(frozen=True)])
def test_a_copy_differs_only_in_the_given_fields(decorator, copy):
    @decorator
    class Pair:
        left: int
        right: int | None = 0

    pair = Pair(left=1, right=2)
    assert (copy(pair, right=None), pair) == (Pair(left=1, right=None), Pair(left=1, right=2))
    assert {copy(pair), pair} == {pair}
    with pytest.raises((TypeError, AttributeError), match="middle"):
        copy(pair, middle=1)
