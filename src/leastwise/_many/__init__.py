"""Many small regressions at once: by group, and over rolling windows."""

from .front import fit_groups, fit_rolling
from .record import Fits, GroupFits, RollingFits
