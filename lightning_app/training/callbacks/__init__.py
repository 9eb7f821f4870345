"""Lightning callbacks shared by both models."""
