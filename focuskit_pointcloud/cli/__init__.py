"""The commands for point clouds. They import torch inside their functions, so that `--help` is quick."""
