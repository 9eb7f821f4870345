"""What a user runs. tests/test_architecture.py gives the order in which its rooms import each other."""
