"""The neural methods. Only this package imports torch."""
