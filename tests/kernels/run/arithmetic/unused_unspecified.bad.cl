// expect: conversion
// flags: --local-size 2 --buffer out=8 --arg huge=3e9
// The value is used by another thread, after a trip through local memory.
kernel void unused_unspecified(global int *out, float huge) {
  local int kept[2];
  int t = get_local_id(0);
  kept[t] = (int)(huge * t);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t == 0) out[0] = kept[1];
}
