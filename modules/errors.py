"""Errors for model settings and scores that cannot be used. Messages name the cause and the cure."""


class ModelError(Exception):
    """Settings or weights from which no model can be built."""


class ScoreError(Exception):
    """A score table that cannot support the metric asked for."""
