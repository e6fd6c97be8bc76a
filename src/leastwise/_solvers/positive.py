"""Least squares with no coefficient under zero."""

from dataclasses import replace

import numpy as np

from .._backends import Backend
from .._digest import Digest
from .elastic_net import ElasticNetPath
from .normal_equations import solve_normal_equations
from .penalty import Penalty
from .solution import Solution
from .standardise import standardise


def solve_positive(digest: Digest, backend: Backend, *, fit_intercept: bool) -> Solution:
    """Find which coefficients are zero, and then the others with the accuracy of a free fit."""
    free = None
    if not digest.is_sparse:
        free = solve_normal_equations(digest, backend, fit_intercept=fit_intercept)
        if free.coef.min() >= 0:
            return free
    with backend.activate(min(digest.R.shape)):
        problem = standardise(digest, fit_intercept)
        path = ElasticNetPath(problem, Penalty(positive=True), backend)
        (coef,), steps = path.coefs(np.zeros(1), l1_ratio=1, tol=0)
        if free is None:
            return Solution(coef, problem.intercept(coef), None, steps=steps)
        for target, column in enumerate(coef.T):
            if len(support := np.flatnonzero(column)):
                part = digest.of_targets(np.array([target])).of_features(support)
                exact = solve_normal_equations(part, backend, fit_intercept=fit_intercept).coef
                if exact.min() >= 0:
                    column[support] = exact[:, 0]
        return replace(free, coef=coef, intercept=problem.intercept(coef), steps=steps)
