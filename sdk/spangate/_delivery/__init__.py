"""From an ended span to the collector: queue, encoding, sending and the spool."""
