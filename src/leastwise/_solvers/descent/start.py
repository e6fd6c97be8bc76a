"""The model that a descent starts from."""

from typing import NamedTuple

import numpy as np

from ..._backends import Floats
from ..._data import Encoding
from ..._digest import Centred
from .objective import Stepping


class Start(NamedTuple):
    """In the shapes of `coef_` and `intercept_`. None stands for zeros."""

    coef: Floats | None = None
    intercept: Floats | None = None

    def theta(self, rows: Centred, stepping: Stepping, fit_intercept: bool) -> Floats:
        """In `stepping`'s coordinates, where a constant column's part goes to the intercept."""
        p, k = rows.layout.n_features, rows.layout.n_targets
        if self.coef is None and self.intercept is None:
            return np.zeros((p + 1, k))
        coef, to_coef = self._coef(rows, fit_intercept), stepping.to_coef[:, None]
        W = np.divide(coef, to_coef, out=np.zeros_like(coef), where=to_coef > 0)
        at_centre = self._intercept(k, fit_intercept) + stepping.centre @ coef
        return np.asarray(np.vstack([W, at_centre]) / stepping.y_scale)

    def _coef(self, rows: Centred, fit_intercept: bool) -> Floats:
        layout = rows.layout
        if self.coef is None:
            return np.zeros((layout.n_features, layout.n_targets))
        encoding = Encoding.of(
            layout, rows.x_mean, has_references=True, fit_intercept=fit_intercept
        )
        shape = (layout.n_targets, int(encoding.is_shown.sum()))
        if (coef := np.atleast_2d(self.coef)).shape != shape:
            raise ValueError(
                f"coef_init must have the shape of coef_, {shape[1:] if layout.flat else shape}, "
                f"but has {self.coef.shape}."
            )
        return encoding.whole(coef.T)

    def _intercept(self, n_targets: int, fit_intercept: bool) -> Floats:
        if self.intercept is None:
            return np.zeros(n_targets)
        if self.intercept.shape not in ((), (n_targets,)):
            raise ValueError(
                f"intercept_init must be a number, or one for each of the {n_targets} target(s), "
                f"but has shape {self.intercept.shape}."
            )
        if self.intercept.any() and not fit_intercept:
            raise ValueError("With fit_intercept=False the intercept is 0, and intercept_init too.")
        return self.intercept
