// expect: race
// flags: --local-size 2 --num-groups 1 --buffer image=2x2
kernel void same_pixel(write_only image2d_t image) {
  write_imagef(image, (int2)(1, 1), (float4)(get_local_id(0)));
}
