// expect: pass
// flags: --local-size 1 --num-groups 1
#include <cuComplex.h>
__global__ void values() {
  cuComplex product = cuCmulf(make_cuComplex(1, 2), make_cuComplex(3, 1));
  assert(cuCrealf(product) == 1 && cuCimagf(product) == 7);
  cuDoubleComplex quotient = cuCdiv(cuComplexFloatToDouble(product), make_cuDoubleComplex(3, 1));
  assert(quotient.x == 1 && quotient.y == 2 && cuCabsf({3, 4}) == 5);
}
