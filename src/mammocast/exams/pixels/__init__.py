"""From stored pixel values to an upright picture of a breast."""
