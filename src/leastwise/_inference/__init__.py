"""How far a least-squares fit can be trusted: covariances, tests, intervals and influence."""

from .estimate import Estimate, other_rows
from .influence import Influence, measure_influence
from .instruments import Instruments, TwoStages
from .intervals import predict_interval
from .summarise import Request, summarise_fit
