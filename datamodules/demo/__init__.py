"""Synthetic faces, attacks and cameras, and the small datasets that `demo` makes of them."""
