"""One argument of a call, such as X, left where it lies and read a block of rows at a time."""
