"""Training recipes for point clouds."""

from focuskit.training.recipe import Recipe

RECIPES = {"default": Recipe(steps=("scale-shift", "refocus"))}
