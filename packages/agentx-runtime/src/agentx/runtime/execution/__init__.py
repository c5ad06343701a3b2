"""A run in progress: the loop and its seams."""
