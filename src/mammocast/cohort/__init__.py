"""Labels from a cancer registry, risk factors, and splits by patient."""
