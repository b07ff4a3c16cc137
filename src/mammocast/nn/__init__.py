"""What the networks share: the ResNet, loading weights, training and inference."""
