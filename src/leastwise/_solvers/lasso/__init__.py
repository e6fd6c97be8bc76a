"""The lasso, the elastic net and the positive constraint, which share one solver."""
