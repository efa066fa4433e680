"""One scan to feature blocks. Nothing here sees a label."""
