"""The CPU's fast path: a trained network's own `forward`, run on maps that need less arithmetic."""
