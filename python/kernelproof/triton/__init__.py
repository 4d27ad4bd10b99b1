"""Makes Triton launch its kernels on kernelproof's executor.

| Module | Its job |
|---|---|
| `driver` | Stands in for Triton's GPU driver and its tuning |
| `kernels` | Compiles a kernel as far as TTIR |
| `launches` | Describes a launch to the runtime |
| `calls`, `following` | For `verify`: keeps the arguments of calls; repeats a call on symbolic sizes |
| `sizes`, `formulas` | Chooses the symbols of that call; writes out what it launches |
"""
