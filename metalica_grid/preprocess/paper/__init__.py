"""The paper's smoothing and alignment."""
