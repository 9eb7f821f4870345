"""A run: its folder, its settings, its records and its trained model."""
