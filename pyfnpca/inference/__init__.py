"""Folds, resamples, bands and tests, all of which know subjects, copies and sequence."""
