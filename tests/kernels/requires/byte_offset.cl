// expect: pass
// flags:
// The caller says in bytes where each table starts, and how far apart its rows are.
kernel void pick(global float *out, global char *left, global char *right, global int *rows,
                 ulong left_start, ulong right_start, ulong pitch) {
  size_t i = get_global_id(0);
  global char *table = i % 2 ? left + left_start : right + right_start;
  out[i] = *(global float *)(table + rows[i] * pitch);
}
