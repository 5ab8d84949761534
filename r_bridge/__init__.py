"""The bridge to R's fda, through rpy2."""
