"""Using a model folder. `api` is the part meant for other programs."""
