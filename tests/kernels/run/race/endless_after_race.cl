// expect: race
// flags: --local-size 2 --num-groups 1 --buffer cell=4 --timeout 2
// The race is reported although the kernel never ends.
kernel void endless_after_race(global int *cell) {
  *cell = get_local_id(0);
  for (;;) {}
}
