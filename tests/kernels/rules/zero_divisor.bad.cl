// expect: unknown (no-replay)
// flags: --local-size 64 --num-groups 1 --assume 'n >= 0'
// A remainder by zero is left to the device, so it is no index to rely on.
kernel void zero_divisor(global int *out, uint n) {
  uint g = get_global_id(0);
  out[g / n * n + g % n] = g;
}
