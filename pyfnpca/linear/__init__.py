"""Linear FPCA, and the estimator contract that the nonlinear methods share with it."""
