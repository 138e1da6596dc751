"""Context Tray: a desktop companion for DeepSeek Harness (dsh)."""

__version__ = "0.2.0"
