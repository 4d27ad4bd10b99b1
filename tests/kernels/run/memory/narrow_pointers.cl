// expect: pass
// flags: --local-size 4 --num-groups 1 --buffer data=16 --pointer-bitwidth 32
kernel void narrow_pointers(global int *data) {
  global int *local slots[4];
  uint t = get_local_id(0);
  data[t] = t + 1;
  slots[t] = data + t + 0xffffffffu;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  __assert(sizeof(slots) == 16);
  __assert(*(global int *)((uint)slots[3 - t] + 4) == 4 - t);
}
