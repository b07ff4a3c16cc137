"""What both models share: model folders, devices, the backbone and the training loop."""
