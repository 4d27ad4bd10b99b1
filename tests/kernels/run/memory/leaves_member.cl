// expect: bounds
// flags: --local-size 3 --num-groups 1 --buffer pair=16
typedef struct { int first[2], second[2]; } Pair;
kernel void leaves_member(global Pair *pair) { pair->first[get_local_id(0)] = 1; }
