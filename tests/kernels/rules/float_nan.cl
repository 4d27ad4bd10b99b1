// expect: unknown (no-replay)
// flags: --local-size 32 --num-groups 1 --buffer bins=1024
// NaN passes both tests, and OpenCL does not say what integer it becomes.
kernel void bin(global const float *x, global int *bins) {
  float unit = x[get_global_id(0)] * x[0];
  if (unit < 0.0f || unit > 1.0f) return;
  atomic_inc(&bins[(int)(unit * 255.0f)]);
}
