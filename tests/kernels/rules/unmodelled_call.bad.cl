// expect: unknown (unmodelled)
// flags: --local-size 64 --num-groups 1 --assume 'n <= 5'
// A function with no body is harmless only where it is never called.
void elsewhere(global int *p);

kernel void unmodelled_call(global int *out, int n) {
  if (n == 5)
    elsewhere(out);
}
