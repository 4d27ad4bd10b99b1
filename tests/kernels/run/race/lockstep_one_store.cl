// expect: race
// flags: --local-size 32 --num-groups 1 --buffer data=64 --warp-sync 32
kernel void lockstep_one_store(global int *data) { data[get_local_id(0) / 2] = get_local_id(0); }
