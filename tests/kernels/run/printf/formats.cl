// expect: pass
// flags: --local-size 1 --num-groups 1
kernel void formats(void) {
  printf("%d|%5u|%-4x|%#o|%+ld|%hhd|%c|%%\n", -3, 7u, 255, 8, 1l << 40, 200, 'k');
  printf("%.2f|%e|%g|%a|%8.3s|\n", 1.005f, 12345.678f, 0.0001f, 0.5f, "kernel");
  printf("%v4hld|%.1v2hlf|%v2hhx\n", (int4)(1, 2, -3, 4), (float2)(0.5f, 2), (uchar2)(10, 255));
}
