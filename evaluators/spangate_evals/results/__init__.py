"""Results: one row for each trial, and the manifest of the run that made them."""
