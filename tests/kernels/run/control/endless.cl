// expect: unknown (timeout)
// flags: --local-size 4 --num-groups 2 --timeout 1
kernel void endless(void) {
  for (uint i = get_local_id(0); i != 7; i += 8) {}
}
