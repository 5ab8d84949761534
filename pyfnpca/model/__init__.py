"""The latent Gaussian model beneath every default (docs/model.md)."""
