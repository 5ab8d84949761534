"""From measured values to curves, by penalised least squares."""
