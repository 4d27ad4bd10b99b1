// run conversion.cl --local-size 1 --num-groups 1 --buffer x=4 --arg f=1e20
kernel void truncate(global int *x, float f) { x[0] = (int)f; }
