"""Reading tables of curves and saved models, and writing tables."""
