"""One loss per file: tensors in, a tensor out."""
