"""Running networks on an NVIDIA GPU."""
