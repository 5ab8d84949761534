"""From measurements to curves, behind one interface."""
