"""What fills a window, and what to do about it."""
