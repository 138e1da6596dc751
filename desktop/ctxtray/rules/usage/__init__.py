"""Tokens added up and priced."""
