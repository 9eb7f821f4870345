"""Anti-spoofing protocols: filters over prepared datasets that yield train, dev and test pools."""
