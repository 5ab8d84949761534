"""Timing and amplitude, told apart (docs/timing.md)."""
