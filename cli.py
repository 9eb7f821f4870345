"""`python cli.py X` is `livefair X`."""

from lightning_app.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
