"""Work with fitted models."""
