"""Statistics as plain array functions."""
