"""Training a risk model by Mirai's stages."""
