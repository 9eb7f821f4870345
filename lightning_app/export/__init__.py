"""Making and changing model folders."""
