"""Code that depends on the operating system: login items, the keyring, consoles and downloads."""
