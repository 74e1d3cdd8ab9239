"""`weir-worker`: a supervisor that keeps the lease, a runner for handlers, and a guardian."""
