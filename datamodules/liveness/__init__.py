"""Anti-spoofing data: the five-class sampler, augmentation and video scores."""
