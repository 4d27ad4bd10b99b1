// run division.cl --local-size 1 --num-groups 1 --buffer x=4 --arg n=0
kernel void share(global int *x, int n) { x[0] = 100 / n; }
