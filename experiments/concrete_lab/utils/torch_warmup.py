"""Importing this module loads what PyTorch otherwise loads during the first timed fit."""

import torch

# The first optimizer imports the compiler, which takes as long as importing torch itself.
torch.optim.SGD([torch.zeros(1, requires_grad=True)])
