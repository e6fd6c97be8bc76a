"""Summaries as records, their tests, and their tables in text, HTML, Markdown and LaTeX."""

from .comparison import Comparison, table
from .hypotheses import Hypothesis, wald
from .summary import Roots, Summary
