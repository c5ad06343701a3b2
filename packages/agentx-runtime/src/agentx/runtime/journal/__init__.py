"""The one log: its entries, the state that follows from them, and their stored form."""
