// 64-bit: rounds of multiplying, rotating and reducing.
kernel void hash64(global const ulong *keys, global ulong *hashes, global ulong *samples) {
  size_t id = get_global_id(0);
  ulong h = keys[id];
  for (int round = 0; round < 32; round++) {
    h = (h ^ h >> 31) * 0x9e3779b97f4a7c15ul + round;
    h = rotate(h, 23ul) ^ mul_hi(h, 0xc2b2ae3d27d4eb4ful);
    h += h % 1000003ul;
  }
  hashes[id] = h;
  if (id % 256 == 0)
    samples[id / 256] = h;
}
