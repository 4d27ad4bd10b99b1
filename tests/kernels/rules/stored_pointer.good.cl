// expect: pass
// flags: --local-size 32 --num-groups 1000000
// A pointer that has been through a private array still has its bounds.
kernel void stored_pointer(global int *out) {
  int first[2] = {0, 0}, second[2] = {0, 0};
  int *either[2] = {first, second};
  out[get_global_id(0)] = either[get_local_id(0) & 1][1];
}
