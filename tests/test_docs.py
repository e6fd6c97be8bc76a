"""The docs keep up with the code."""

import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

from leastwise._backends import registry

ROOT = Path(__file__).parents[1]


def test_api_reference_is_that_of_the_docstrings():
    expected = runpy.run_path(ROOT / "docs/make_api.py")["page"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == expected, "run `python docs/make_api.py`"


@pytest.mark.usefixtures("pyplot")
@pytest.mark.parametrize(
    "name",
    ["data", "gpu", "guide", "inference", "many-fits", "panels", "penalties", "recipes", "saving"],
)
def test_examples_run(name, tmp_path, monkeypatch):
    """A page's examples run in order, up to the first that needs a package which is not here."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    page, names = (ROOT / f"docs/{name}.md").read_text("utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        packages = re.findall(r"^(?:import|from) (\w+)", code, re.M)
        if "dask_cuda" in packages or not all(map(find_spec, packages)):
            break
        exec(code, names)


def test_architecture_names_what_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for name, path in re.findall(r"(?:(\w+)` (?:in |\())?`(_\w+/[\w/]+\.py)`", page):
        assert name in (ROOT / "src/leastwise" / path).read_text("utf-8")


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]
