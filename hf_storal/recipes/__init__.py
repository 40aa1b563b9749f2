"""Recipes: YAML files that describe a tree of stages, and the runner that walks them."""
