"""Sentences for people, the same on every surface, and our notices to the model."""
