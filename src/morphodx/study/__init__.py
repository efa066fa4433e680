"""Recipes, the steps of a study in order, and its results."""
