// expect: pass
// flags: --local-size 16 --num-groups 2 --buffer data=128
// Words are written first, and then each thread has one byte of a word to itself.
kernel void neighbouring_bytes(global uint *data) {
  data[get_global_id(0)] = 0;
  barrier(CLK_GLOBAL_MEM_FENCE);
  ((global uchar *)(data + 16 * get_group_id(0)))[get_local_id(0)] = get_local_id(0);
}
