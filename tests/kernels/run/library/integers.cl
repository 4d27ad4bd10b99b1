// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer zero=4
kernel void integers(global const int *zero) {
  int z = zero[0];
  assert(add_sat(INT_MAX + z, 1) == INT_MAX && add_sat(INT_MIN + z, -1) == INT_MIN);
  assert(sub_sat(z, INT_MIN) == INT_MAX && sub_sat((uint)z, 1u) == 0);
  assert(hadd(-3 + z, 0) == -2 && rhadd(UINT_MAX - z, UINT_MAX - 1) == UINT_MAX);
  assert(mad_sat(LONG_MAX + z, 2L, LONG_MIN) == LONG_MAX - 1 && mad_sat(65536 + z, -65536, 5) == INT_MIN);
  assert(abs_diff(INT_MIN + z, INT_MAX) == UINT_MAX && abs(z - 4) == 4);
  assert(rotate((uchar)(0x81 + z), (uchar)9) == 3 && rotate(5 + z, 0) == 5);
  assert(upsample((char)(z - 1), (uchar)2) == -254 && mul_hi(z - 1, 2) == -1);
  assert(convert_uchar_sat(z - 1) == 0 && convert_char_sat(300u + z) == 127);
  assert(convert_int_rte(2.5f + z) == 2 && convert_int_rtn(z - 0.5f) == -1 && convert_uint_sat(z - 9.0f) == 0);
  assert(convert_float_rtz(0x7fffffff + z) == 0x1.fffffep30f);
  assert(dot_acc_sat_4x8packed_su_int(0xff02u + z, 0xff03u, 1) == -248);
  ulong all_set = z - 1;
  assert(all_set * 3ULL >> 63 == 5 && (all_set + 1ULL) >> (64 + z) == 1 && all_set % 7ULL == 1);
  assert((z - 5LL) >> 1 == -3 && z - 1LL < all_set && (1ULL << (70 + z)) - 1 >= all_set);
  int4 v = (int4)(1, -2, 3, -4) + z;
  assert(all(select(v, -v, v) == (int4)(1, 2, 3, 4)) && any(v) && !all(v));
  assert(all(shuffle2(v, -v, (uint2)(9, 6 + z)) == (int2)(-2, -3)));
  assert(as_ulong(as_uchar8(v.xy).s45670123) == 0x1fffffffe);
}
