// expect: bounds
// flags: --local-size 3 --num-groups 1 --buffer image=2x2
kernel void outside(write_only image2d_t image) {
  write_imagef(image, (int2)(get_local_id(0), 0), (float4)(1));
}
