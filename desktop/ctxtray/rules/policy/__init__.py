"""When a window ends, and what happens before it does. The limit is set in `lines`."""
