// expect: pass
// flags: --local-size 64 --num-groups 1000000
// Trip counts may differ if the extra iterations have no barrier.
kernel void uneven_trips() {
  for (uint i = 0; i < 3 + get_local_id(0) % 2; i++)
    if (i < 3)
      barrier(CLK_LOCAL_MEM_FENCE);
}
