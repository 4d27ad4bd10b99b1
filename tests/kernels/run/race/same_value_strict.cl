// expect: race
// flags: --local-size 8 --num-groups 1 --buffer flag=4 --strict
kernel void same_value_strict(global int *flag) { *flag = 1; }
