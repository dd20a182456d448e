"""Running a candidate agent on a recorded run's input, with no side effect."""
