// expect: pass
// flags: --local-size 64 --num-groups 3
// A 64-bit index cannot wrap before its address would overflow.
kernel void size_t_stride(global int *a, ulong n) {
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
    a[i] += 1;
}
