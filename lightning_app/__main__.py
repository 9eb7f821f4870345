"""`python -m lightning_app X` is `livefair X`. Commands start each other this way."""

from lightning_app.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
