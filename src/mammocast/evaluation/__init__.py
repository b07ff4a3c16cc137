"""Results and outcomes in, the papers' tables out. No torch, and no plotting."""
