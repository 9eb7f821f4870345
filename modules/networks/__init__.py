"""Plain `nn.Module`s; nothing here imports Lightning."""
