"""The process behind the bridge. It makes every decision inside dsh."""
