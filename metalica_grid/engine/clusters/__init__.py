"""Where tasks run: local processes, a batch system's jobs, or a cluster of the user's."""
