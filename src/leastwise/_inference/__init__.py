"""How far a least-squares fit can be trusted: covariances, tests, intervals and influence."""

from .estimate import Estimate
from .influence import Influence, measure_influence
from .intervals import predict_interval
from .summary import Summary, summarise_fit

__all__ = [
    "Estimate",
    "Influence",
    "Summary",
    "measure_influence",
    "predict_interval",
    "summarise_fit",
]
