"""Model folders and cards, and the interface that every model meets."""
