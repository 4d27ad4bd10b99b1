"""Gives PyTorch a CUDA device on a machine with no GPU."""
