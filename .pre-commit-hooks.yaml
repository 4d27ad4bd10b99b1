- id: kernelproof
  name: kernelproof verify
  description: Proves the changed OpenCL, CUDA and HIP kernels free of races and bad accesses
  entry: kernelproof verify
  language: system
  files: (?i)\.(cl|cu|hip)$
  require_serial: true
