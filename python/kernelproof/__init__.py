"""What a Python process needs to run its GPU kernels under `kernelproof run`."""
