"""Every public function, class and method has a docstring that describes each of its parameters."""

import enum
import importlib
import inspect
import re

import pytest

import isoboost
from locations import ROOT

MODULES = ["", ".callback", ".collective", ".dask", ".interpret", ".metrics", ".objective"]
ARGS_SECTION = re.compile(r"^Args:\n((?: .*\n?)+)", re.MULTILINE)


def described(text):
    """The names that have a description under "Args:"."""
    section = "".join(ARGS_SECTION.findall(inspect.cleandoc(text or "")))
    return set(re.findall(r"^    \**(\w+): \S", section, re.MULTILINE))


def undescribed(thing, *docstrings):
    takes = thing.__init__ if inspect.isclass(thing) else thing
    if not inspect.isfunction(takes):
        return []
    known = {"self"}.union(*map(described, docstrings))
    return [name for name in inspect.signature(takes).parameters if name not in known]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("isoboost")


def public_names():
    pytest.importorskip("sklearn")
    pytest.importorskip("distributed")
    for module in (importlib.import_module(f"isoboost{name}") for name in MODULES):
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                yield f"{module.__name__}.{name}", thing


def faults_of(name, thing):
    """A class or a method may leave to its bases what they describe."""
    bases = [base for base in getattr(thing, "__mro__", ()) if is_ours(base)]
    if not thing.__doc__:
        yield f"{name} has no docstring"
    if not isinstance(thing, enum.EnumMeta):
        for parameter in undescribed(thing, thing.__doc__, *(base.__doc__ for base in bases)):
            yield f"{name} does not describe {parameter}"
    for member in sorted({key for base in bases for key in vars(base) if not key.startswith("_")}):
        methods = [vars(base)[member] for base in bases if member in vars(base)]
        if inspect.isfunction(methods[0]):
            texts = [method.__doc__ for method in methods]
            if not any(texts):
                yield f"{name}.{member} has no docstring"
            for parameter in undescribed(methods[0], *texts):
                yield f"{name}.{member} does not describe {parameter}"


def test_every_public_parameter_is_described():
    assert [fault for pair in public_names() for fault in faults_of(*pair)] == []


def test_the_reference_shows_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    shown = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    left_out = [
        name
        for name, thing in public_names()
        if not shown & {name, name.rpartition(".")[0], thing.__module__}
    ]

    assert left_out == ["isoboost.RabitTracker"]  # which exists only to refuse


def test_a_missing_description_is_found():
    class Matrix(isoboost.DMatrix):
        """Rows.

        Args:
            size: Their number.
            colour:
        """

        __module__ = "isoboost.core"

        def __init__(self, data, size, colour): ...

        def shuffle(self, seed):
            """Takes a seed: but not under the heading."""

        def sort(self): ...

    assert list(faults_of("Matrix", Matrix)) == [
        "Matrix does not describe colour",
        "Matrix.shuffle does not describe seed",
        "Matrix.sort has no docstring",
    ]
