"""Decoding, face detection and cropping."""
