// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer image=2x2 --clang-opt=-cl-std=CL2.0
kernel void read_back(read_write image2d_t image) {
  write_imagef(image, (int2)(1, 0), (float4)(1, 0, 0, 1));
  __assert(get_image_width(image) == 2);
  __assert(read_imagef(image, (int2)(1, 0)).x == 1.0f);
  __assert(read_imagef(image, (int2)(0, 1)).x == 0.0f);
}
