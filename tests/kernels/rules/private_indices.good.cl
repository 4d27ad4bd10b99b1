// expect: pass
// flags: --local-size 64 --num-groups 1000000
// Indices that pass through a private array.
kernel void private_indices(global int *out, int pick) {
  int at[4];
  for (int i = 0; i < 4; i++)
    at[i] = 4 * get_global_id(0) + i;
  for (int i = 0; i < 4; i++)
    out[at[(i + pick) & 3]] = i;
}
