// expect: division
// flags: --local-size 1 --buffer out=4 --arg zero=0
// In C++ the division itself is undefined.
__global__ void unused_quotient(int *out, int zero) {
  int quotient = 7 / zero;
  out[0] = zero ? quotient : 1;
}
