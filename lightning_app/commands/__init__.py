"""One module per command, each with a `main(argv)`, and the options and output that they share."""
