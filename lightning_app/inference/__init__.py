"""Shipping a model and using it. `api` is the part meant for other programs."""
