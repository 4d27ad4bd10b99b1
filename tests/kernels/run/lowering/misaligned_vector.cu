// expect: misaligned
// flags: --local-size 1 --num-groups 1 --buffer data=32
__global__ void misaligned_vector(float *data) {
  float4 wide = *reinterpret_cast<float4 *>(data + 1);
  data[0] = wide.x;
}
