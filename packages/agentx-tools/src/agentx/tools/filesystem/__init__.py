"""Reading, searching and changing files inside their roots."""
