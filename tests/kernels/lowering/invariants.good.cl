// expect: pass
// flags: --local-size 4 --num-groups 1
// Invariants are not evaluated, and a precondition's read is no access.
kernel void invariants(global int *out, int n) {
  __requires(out[0] == 0);
  for (int i = 0; __invariant(out[1] == undeclared), i < n; i++) out[get_local_id(0)] = i;
  __assert(__distinct_int(get_local_id(0)));
}
