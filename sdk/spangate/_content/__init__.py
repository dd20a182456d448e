"""What may leave the process: redaction, size limits and hashing of content."""
