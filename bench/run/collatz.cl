// Divergent: each thread follows its own Collatz sequence, of up to some hundred steps.
kernel void collatz(global uint *steps, global uint *samples) {
  uint id = get_global_id(0), count = 0;
  for (uint n = id + 1; n != 1; count++) {
    if (n % 2 == 0)
      n /= 2;
    else
      n = 3 * n + 1;
  }
  steps[id] = count;
  if (id % 256 == 0)
    samples[id / 256] = count;
}
