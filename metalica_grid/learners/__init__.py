"""Network learners: arrays, a mask, settings and a seed in; edges out."""
