"""Fitting and scoring: the Trainer, its hardware and its callbacks."""
