"""When a window ends, and what happens before it does."""
