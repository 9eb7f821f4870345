"""What a user runs: the command line, callbacks, reports and packaged configs."""
