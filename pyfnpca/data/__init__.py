"""Curves as measured and as functions, and the conversion of users' input to them."""
