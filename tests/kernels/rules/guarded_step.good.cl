// expect: pass
// flags: --local-size 64 --num-groups 1000000 --check race
// A cursor that sometimes advances by the number of threads keeps its residue.
kernel void guarded_step(global const int *keep, global int *out, int n) {
  int at = get_global_id(0);
  for (int i = 0; i < n; i++)
    if (keep[i]) {
      out[at] = i + at;
      at += 64000000;
    }
}
