"""Real dsh on a throw-away home, driven by a scripted model."""
