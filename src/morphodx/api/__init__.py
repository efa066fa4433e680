"""What the commands do, for Python. Each has its own file, and loads only what it needs."""
