// expect: pass
// flags: --local-size 4 --num-groups 1
// An unqualified pointer is private only before OpenCL C 2.0.
void set(private int *cell) { *cell = 1; }
void forward(int *cell) { set(cell); }
kernel void old_pointers(global int *out) {
  int cell;
  forward(&cell);
  out[get_global_id(0)] = cell;
}
