// expect: pass
// flags: --local-size 2 --num-groups 1 --buffer zero=32
// Unions, bit-fields, copies, virtual calls, recursion and jumps out of scopes.
struct __attribute__((packed)) Bits { int low : 5; unsigned wide : 17; };
union Pun { struct { char tag; int value; } padded; unsigned char bytes[8]; };
struct Shape { __device__ virtual int sides() const = 0; };
struct Square : Shape { __device__ int sides() const override { return 4; } };
__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
__device__ int search(int wanted) {
  for (int i = 0; i < 9; i++) {
    int square = i * i;
    if (square < wanted) continue;
    if (square == wanted) return i;
    break;
  }
  return -1;
}
__device__ const char *const names[] = {"zero", "one"};
__global__ void aggregates(const int *zero) {
  int z = zero[0];
  Bits bits = {z - 3, 70000u + z};
  assert(bits.low == -3 && bits.wide == 70000);
  Pun first;
  for (int i = 0; i < 8; i++) first.bytes[i] = i + z;
  Pun second = first;
  assert(second.bytes[2] == 2 && second.padded.value == 0x07060504);
  float unaligned;
  memcpy(&unaligned, (const char *)zero + 1, sizeof unaligned);
  assert(unaligned == 0);
  Square square;
  const Shape &shape = square;
  assert(shape.sides() == 4 && factorial(5 + z) == 120);
  assert(search(16 + z) == 4 && search(17 + z) == -1 && search(99 + z) == -1);
  assert(names[1 + z][2] == 'e');
}
