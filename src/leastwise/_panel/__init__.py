"""Fixed effects, as a transform of the rows on their way into the pass."""

from .absorb import Absorbed, absorb
from .counting import Panel
from .effects import Effects, Offsets
