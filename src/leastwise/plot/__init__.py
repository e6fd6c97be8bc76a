"""Pictures of fitted models, on matplotlib.

Each function draws on `ax`, or on a new figure, and returns what it drew on. None calls `show`.
"""

from ._history import history
from ._inference import coefficients, diagnostics
from ._many import fits
from ._paths import cv, path
from ._predictions import actual_vs_predicted, fit_line, residuals

__all__ = [
    "actual_vs_predicted",
    "coefficients",
    "cv",
    "diagnostics",
    "fit_line",
    "fits",
    "history",
    "path",
    "residuals",
]
