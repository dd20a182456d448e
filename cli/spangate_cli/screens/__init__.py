"""What the commands that read a collector print. They need only the bare SDK."""
