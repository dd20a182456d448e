"""Statistics: pure functions, with no input or output. Every random draw is seeded."""
