// expect: pass
// flags: --local-size 64 --num-groups 1000000 --buffer keys=4096
// The ends of a search stay ordered and inside their first range.
kernel void binary_search(global const int *keys, global int *out, int key) {
  int low = 0, high = 1023;
  while (low <= high) {
    int middle = low + (high - low) / 2;
    if (keys[middle] < key)
      low = middle + 1;
    else
      high = middle - 1;
  }
  out[get_global_id(0)] = low;
}
