"""Places that keep journals."""
