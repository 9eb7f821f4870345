"""The two LightningModules, their networks and their metrics."""
