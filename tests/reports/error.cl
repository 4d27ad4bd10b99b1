// verify error.cl --arg width=4
kernel void fill(global int *x, int count) { x[get_global_id(0)] = count; }
