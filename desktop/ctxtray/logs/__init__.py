"""dsh's files as typed events. The only package that knows dsh's format versions."""
