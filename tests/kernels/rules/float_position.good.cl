// expect: pass
// flags: --local-size 32 --num-groups 4 --buffer table=128
// Thread 127 rounds 127 / 4 to 32.
kernel void resample(global const int *table, global int *out) {
  out[get_global_id(0)] = table[(int)floor(get_global_id(0) * 0.25f)];
}
