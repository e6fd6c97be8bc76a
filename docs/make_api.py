"""Write `api.md` from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from pathlib import Path

import leastwise as lw
from leastwise._models import borrowed

PAGE = Path(__file__).with_name("api.md")
# The others' methods are the same as these classes', or are not for users.
METHODS = {
    "LinearRegression": "fit fit_batches fit_digest partial_fit predict score score_digest "
    "summary predict_interval influence",
    "RidgeCV": "fit fit_batches fit_digest",
    "GDRegressor": "fit",
    "SGDRegressor": "fit partial_fit",
    "Digest": "select",
    "Summary": "predict test to_frame",
    "Fits": "to_frame",
    "GroupFits": "predict",
    "RollingFits": "predict",
    "Comparison": "to_html to_markdown to_latex to_frame",
}
HEAD = """# API reference

Made from the docstrings, whose examples run in the tests. `Ridge`, `Lasso`, `ElasticNet` and
`GDRegressor` fit, predict and score as `LinearRegression` does, and the CV estimators fit as
`RidgeCV` does.

Parameters that are "also accepted" are scikit-learn's and cuML's: each either
cannot change the answer, or [is refused where it would](migrating.md).
"""


def borrowed_by(item):
    """The parameters that are there only for programs written for other libraries."""
    if inspect.isclass(item):
        bases = [base for base in item.__mro__ if base.__module__ == borrowed.__name__]
        return sorted({name for base in bases for name in inspect.get_annotations(base)} - {"_"})
    names = inspect.signature(item).parameters
    return [name for name in names if name in ("check_input", "convert_dtype")]


def signature(item):
    if inspect.isclass(item) and not hasattr(item, "fit") and item is not lw.Backend:
        return ""
    others = borrowed_by(item)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name not in ("self", *others)
    ]
    also = f"Also accepted: {', '.join(f'`{name}`' for name in others)}.\n\n" if others else ""
    return f"`{item.__name__}{inspect.Signature(bare)}`\n\n{also}"


def as_markdown(docstring):
    text, *sections = re.split(r"\n(\w+)\n-{3,}\n", docstring)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            text += f"\n```pycon\n{body.strip()}\n```\n"
            continue
        text += f"\n{title}:\n\n"
        for entry in re.split(r"\n(?=\S)", body.strip()):
            head, *lines = entry.splitlines()
            if title == "Returns":
                text += f"{head}\n"
                continue
            name, _, kind = head.partition(" : ")
            about = " ".join(map(str.strip, lines))
            text += f"- `{name}`{kind and f' ({kind})'}{about and f': {about}'}\n"
    return text.strip()


def entry(level, name, item):
    return f"\n{level} {name}\n\n{signature(item)}{as_markdown(inspect.getdoc(item))}\n"


def page():
    items = {name: getattr(lw, name) for name in lw.__all__ if name != "plot"}
    items |= {f"plot.{name}": getattr(lw.plot, name) for name in lw.plot.__all__}
    text = HEAD
    for name in sorted(items, key=lambda name: not hasattr(items[name], "fit")):
        text += entry("##", name, items[name])
        for method in METHODS.get(name, "").split():
            text += entry("###", f"{name}.{method}", getattr(items[name], method))
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
