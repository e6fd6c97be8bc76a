"""Least squares and ridge, in one way for each shape of problem."""
