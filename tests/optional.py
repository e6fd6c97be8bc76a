"""Libraries that a test machine may lack. Only the tests that use one are skipped."""

from importlib import import_module

import pytest


class _Missing:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        if attribute.startswith("_") or attribute in ("pytestmark", "mark"):
            raise AttributeError(attribute)
        return self

    def __call__(self, *arguments, **options):
        pytest.skip(f"needs {self._name}")


def optional(name):
    try:
        return import_module(name)
    except ImportError:
        return _Missing(name)
