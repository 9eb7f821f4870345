"""From a download to batches: source readers, face crops, the prepared store and protocols."""
