"""A candidate model or agent on recorded traffic, with nothing shown to users."""
