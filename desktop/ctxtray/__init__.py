"""Context Tray: a desktop companion for DeepSeek Harness (dsh)."""

__version__ = "0.1.0"
