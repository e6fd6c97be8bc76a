"""Gradient descent, on all the rows at once or on mini-batches of them."""
