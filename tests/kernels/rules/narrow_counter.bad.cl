// expect: race
// flags: --local-size 3 --num-groups 1
// A narrow counter wraps, and keeps its residue only if the step divides 256.
kernel void narrow_counter(global int *out, int n) {
  uchar at = get_local_id(0);
  for (int i = 0; i < n; i++, at += get_local_size(0))
    out[at] = get_local_id(0);
}
