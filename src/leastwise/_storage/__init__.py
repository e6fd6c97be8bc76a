"""Models and digests as `.npz` files, with no pickle inside."""

from .files import load, save
