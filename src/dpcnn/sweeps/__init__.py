"""Many runs: their jobs, their GPUs and their ranking."""
