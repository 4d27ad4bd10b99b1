// expect: pass
// flags: --local-size 32 --num-groups 1 --buffer y=128 --buffer z=4
// Every work-item is active after the branch and in the loop, so the results are known.
kernel void permute(global uint *y, global uint *z) {
  uint lane = get_sub_group_local_id(), place = lane;
  if (lane % 2) place ^= 2;
  for (uint distance = 1; distance < 8; distance *= 2) place = sub_group_shuffle_xor(place, distance);
  y[place] = lane;
  if (sub_group_elect()) *z = lane;
}
