// run overflow.cl --local-size 1 --num-groups 1 --buffer x=4 --arg n=65536
kernel void square(global int *x, int n) { x[0] = n * n; }
