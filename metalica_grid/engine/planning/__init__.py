"""From a study to its tasks, and what those will cost."""
