// expect: pass
// flags: --local-size 8 --num-groups 3 --buffer flag=4
// Every thread of every group stores the same value.
kernel void same_value(global int *flag) { *flag = 1; }
