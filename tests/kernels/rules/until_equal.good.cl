// expect: pass
// flags: --local-size 64 --num-groups 1000000 --buffer in=256
// A loop that runs until its counter equals a limit stays below it, unless it steps over it.
kernel void until_equal(global const int *in, global int *out) {
  for (uint i = 0; i != 64; i += 2)
    out[get_global_id(0)] += in[i];
}
