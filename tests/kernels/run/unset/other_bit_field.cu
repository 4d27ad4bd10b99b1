// expect: uninitialized
// flags: --local-size 2 --num-groups 1 --buffer out=8
struct Bits { unsigned low : 3, middle : 5, high : 24; };
__global__ void other_bit_field(int *out) {
  Bits bits;
  bits.middle = threadIdx.x;
  out[threadIdx.x] = bits.low;
}
