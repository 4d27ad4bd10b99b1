// expect: uninitialized
// flags: --local-size 2 --num-groups 1 --buffer out=8
// An array that is declared in a loop starts afresh in each iteration.
kernel void next_iteration(global int *out) {
  uint t = get_local_id(0);
  for (uint i = 0; i <= t; i++) {
    int cells[2];
    if (i == 0)
      cells[t] = 1;
    if (cells[t] > 0)
      out[t] = 1;
  }
}
