"""Every name of the last release can still be imported from where it was."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tablewatch.copying import _RECORDS
from tablewatch.moved import MODULES

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = (FIXTURES / "released_names.txt").read_text().splitlines()


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.split()[0])
def test_a_released_module_has_its_released_names(line):
    path, *names = line.split()
    module = importlib.import_module(path)
    assert [name for name in names if not hasattr(module, name)] == []


def test_a_released_class_has_its_released_fields_and_methods():
    lost = []
    for path, *names in map(
        str.split, (FIXTURES / "released_members.txt").read_text().splitlines()
    ):
        kinds = resolve_name(path).__mro__
        known = {name for k in kinds for name in (*vars(k), *getattr(k, "__annotations__", ()))}
        lost += [f"{path}.{name}" for name in names if name not in known]
    assert lost == []


def takes(line):
    """Whether a callable takes these parameters. `x=` is optional; those after `*` go by name."""
    path, *parameters = line.split()
    signature = inspect.signature(resolve_name(path))
    names = [each.rstrip("=") for each in parameters]
    in_order = names[: names.index("*")] if "*" in names else names
    try:
        signature.bind(**{each: None for each in names if each != "*"})
        signature.bind(**{each: None for each in parameters if each.isidentifier()})
    except TypeError:
        return False
    return list(signature.parameters)[: len(in_order)] == in_order


def test_a_released_call_still_fits_its_signature():
    lines = (FIXTURES / "released_signatures.txt").read_text().splitlines()
    assert [line for line in lines if not takes(line)] == []
    assert not takes("tablewatch.text:counted noun renamed")


def test_an_old_path_gives_the_same_module_as_the_new_one():
    for old, new in MODULES.items():
        assert importlib.import_module(old) is importlib.import_module(new)
        assert sys.modules[new].__spec__.name == new


def test_an_old_path_works_as_the_first_import_of_a_program():
    program = "from tablewatch_detector.volume import Baseline; print(Baseline.__name__)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "VolumeBaseline\n", done.stderr


def test_a_name_that_never_existed_is_still_an_error():
    assert not hasattr(importlib.import_module("tablewatch_detector.volume"), "Nothing")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("tablewatch_detector.volume.nothing")


def test_a_released_class_is_really_frozen_and_not_only_for_mypy():
    released = [
        getattr(importlib.import_module(path), name)
        for path, *names in map(str.split, RELEASED)
        for name in names
    ]
    assert [each for each in released if isinstance(each, type) and each in _RECORDS] == []


def test_a_star_import_gives_the_old_names_too():
    names = {}
    exec("from tablewatch_detector.volume import *", names)
    assert {"Baseline", "Terms", "Write"} <= names.keys()
