"""Spans made on the application's threads, and how they find their parent."""
