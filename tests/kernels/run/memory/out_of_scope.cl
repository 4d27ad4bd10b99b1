// expect: dangling
// flags: --local-size 2 --num-groups 1 --buffer out=8
kernel void out_of_scope(global int *out) {
  int outer = 1, *chosen = &outer;
  if (get_local_id(0) == 1) {
    int inner = 2;
    chosen = &inner;
  }
  out[get_local_id(0)] = *chosen;
}
