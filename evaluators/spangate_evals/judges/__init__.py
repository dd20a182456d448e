"""Models as judges, and the licences without which their numbers do not count."""
