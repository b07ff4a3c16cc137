"""Training a detector by Lotter's stages."""
