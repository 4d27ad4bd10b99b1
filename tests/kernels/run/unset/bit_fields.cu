// expect: pass
// flags: --local-size 2 --num-groups 1 --buffer out=8
// Only the bits that were set are used.
struct Bits { unsigned low : 3, middle : 5, high : 24; };
__global__ void bit_fields(int *out) {
  Bits bits;
  bits.middle = threadIdx.x;
  out[threadIdx.x] = bits.middle == 1 ? 7 : bits.middle;
}
