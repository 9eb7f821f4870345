"""Training and verification data for face recognition."""
