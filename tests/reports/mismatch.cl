// run mismatch.cl
/*!
[config]
name: seven
kernel_name: store
global_size: 1 0 0

[test]
name: seven
arg_out: 0 buffer int[1] 7
!*/
kernel void store(global int *x) { x[0] = 8; }
