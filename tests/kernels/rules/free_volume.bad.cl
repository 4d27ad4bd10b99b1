// expect: race
// flags: --local-size '*,*,*' --num-groups '*,*,*'
// A padded volume is a mixed-radix index, with every size free.
kernel void free_volume(global int *v, int w, int h) {
  int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  if (x < w + 3 && y < h && w > 0)
    v[(z * h + y) * (w + 2) + x] = x;
}
