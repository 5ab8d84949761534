"""Bases, operators and quadrature."""
