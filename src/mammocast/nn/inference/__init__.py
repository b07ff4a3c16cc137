"""Running trained networks: devices, threads and the fast path."""
