"""The files of finished tasks, and the stores that are made of them."""
