"""When a toast appears, and when it goes."""
