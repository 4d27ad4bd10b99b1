// expect: pass
// flags: --local-size 1 --num-groups 1
__global__ void values() {
  assert(__fns(0xaaaaaaaa, 3, 2) == 5 && __fns(0xaaaaaaaa, 4, -1) == 3 && __fns(2, 2, 1) == ~0u);
  assert(__vsetlts4(0x00ff0102, 0x01000101) == 0x01010000 && __vsadu4(0x01020304, 0x04030201) == 8);
  assert(__vavgs2(0xffff0001, 0xfffe0002) == 0xfffe0002 && __vavgu4(0xff01, 0xfe02) == 0xff02);
  assert(__vabs2(0x8000ffff) == 0x80000001 && __vabsss2(0x8000ffff) == 0x7fff0001);
  assert(__dp2a_lo(0x0002ffff, 0x0403, 10) == 15 && __dp2a_hi(0x00020001u, 0xff010000u, 0u) == 511);
  assert(__viaddmax_s32_relu(-5, 2, -1) == 0 && __vimin3_u16x2(0x10009, 0x20008, 0x30007) == 0x10007);
  bool is_first;
  assert(__vibmax_s32(2, 2, &is_first) == 2 && is_first);
}
