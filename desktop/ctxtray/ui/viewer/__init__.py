"""The viewer: sessions by window, search, notes, diagnosis and export."""
