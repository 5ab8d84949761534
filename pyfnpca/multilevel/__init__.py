"""Components between and within subjects (docs/multilevel.md)."""
