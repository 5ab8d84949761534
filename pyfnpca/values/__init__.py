"""Immutable values, metrics and the model file's container: the layer that all others import."""
