"""The contract that all models share, and what follows from it."""
