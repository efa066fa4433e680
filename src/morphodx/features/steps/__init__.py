"""The features that a recipe can name. A module here lists its own in `STEPS`."""
