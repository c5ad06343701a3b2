"""Running shell commands, and saying beforehand what they would run."""
