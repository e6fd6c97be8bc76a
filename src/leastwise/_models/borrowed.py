"""Parameters of scikit-learn and cuML, accepted so that their programs need only a new import.

Most choose an algorithm, and so cannot change an exact answer: they are kept and never read.
A value that would ask for another answer is refused.
"""

from dataclasses import KW_ONLY
from typing import Self

from .._backends import Array
from .._data import UserData, on_host
from .base import LinearModel, parameters

# For each parameter of scikit-learn's SGDRegressor: the one value that describes ours, and why.
_ONLY_SGD_VALUES = {
    "loss": ("squared_error", "it fits least squares only"),
    "penalty": (None, "it has no penalty. Use Ridge, Lasso or ElasticNet, which have partial_fit"),
    "shuffle": (True, "it always mixes the rows. Set random_state to make that repeat"),
    "average": (True, "its model is always the average over an epoch"),
    "early_stopping": (False, "it holds out no rows, and stops within tol of the least loss"),
    "warm_start": (False, "fit starts afresh. Pass coef_init to it, or use partial_fit"),
}
# These have no such value.
_NOT_SGD_PARAMETERS = {
    "alpha": _ONLY_SGD_VALUES["penalty"][1],
    "eta0": "its learning_rate is the rate itself, in standardised units",
    "power_t": "its learning_rate follows no schedule",
}


@parameters
class _Common:
    _: KW_ONLY
    copy_X: bool = True
    verbose: int = 0


@parameters
class _OfCuML(_Common, LinearModel):
    """For the four estimators that cuML has too."""

    _: KW_ONLY
    handle: object = None
    normalize: bool = False
    output_type: str | None = None

    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        check_input: bool = True,
        *,
        convert_dtype: bool = True,
    ) -> Self:
        self._predicts_on_host()
        return super().fit(X, y, sample_weight)

    def predict(self, X: UserData, *, convert_dtype: bool = True) -> Array:
        return on_host(super().predict(X)) if self._predicts_on_host() else super().predict(X)

    def _predicts_on_host(self) -> bool:
        if self.output_type not in (None, "input", "numpy"):
            raise ValueError(
                f"output_type must be 'input' or 'numpy', not {self.output_type!r}: predictions "
                "are in the library of X or in NumPy. Convert X, or the predictions."
            )
        return self.output_type == "numpy"

    def _refuse_normalize(self) -> None:
        """Scaling changes the answer only under a penalty."""
        if self.normalize:
            raise ValueError(
                "normalize=True has meant different scalings in different libraries. To penalise "
                "the coefficients of standardised columns, pass standardize=True."
            )


@parameters
class BorrowedByLeastSquares(_OfCuML):
    _: KW_ONLY
    algorithm: str = "auto"
    tol: float = 1e-6


@parameters
class BorrowedByRidge(_OfCuML):
    _: KW_ONLY
    solver: str = "auto"
    max_iter: int | None = None
    tol: float = 1e-4
    random_state: UserData = None


@parameters
class BorrowedByRidgeCV:
    _: KW_ONLY
    gcv_mode: str | None = None


@parameters
class BorrowedByL1(_Common):
    _: KW_ONLY
    precompute: UserData = "auto"
    selection: str = "cyclic"
    random_state: UserData = None


@parameters
class BorrowedByElasticNet(BorrowedByL1, _OfCuML):
    _: KW_ONLY
    solver: str = "auto"
    warm_start: bool = False


@parameters
class BorrowedBySGD(LinearModel):
    _: KW_ONLY
    loss: str = "squared_error"
    penalty: str | None = None
    shuffle: bool = True
    average: bool = True
    early_stopping: bool = False
    warm_start: bool = False
    l1_ratio: float = 0.15
    epsilon: float = 0.1
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    verbose: int = 0

    def __new__(cls, *arguments: object, **options: object) -> Self:
        for name, cause in _NOT_SGD_PARAMETERS.items():
            if name in options:
                raise TypeError(f"{cls.__name__} takes no {name}: {cause}.")
        return super().__new__(cls, *arguments, **options)

    def _refuse_other_descents(self) -> None:
        for name, (only, cause) in _ONLY_SGD_VALUES.items():
            if (value := getattr(self, name)) != only:
                raise ValueError(f"{type(self).__name__} cannot take {name}={value!r}: {cause}.")
