"""One reader per dataset. Each module has `read(source: Path) -> Listing` and decodes nothing."""
