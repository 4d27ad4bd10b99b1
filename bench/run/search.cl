// Scattered reads and an atomic counter: binary searches, whose hits are packed into a list.
kernel void search(global const uint *sorted, uint n, global uint *hits, global uint *count) {
  uint key = (uint)get_global_id(0) * 2654435761u % (3 * n), low = 0, high = n - 1;
  while (low < high) {
    uint middle = (low + high) / 2;
    if (sorted[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  if (sorted[low] == key)
    hits[atomic_inc(count)] = low;
}
