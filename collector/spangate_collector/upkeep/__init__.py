"""Work on what is already stored: billing once, retention, erasure and repricing."""
