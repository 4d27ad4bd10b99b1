// expect: assert
// flags: --local-size 1 --num-groups 1
// The witness must give the two variables different values, also once it is stored.
namespace a { __constant__ int limit; }
namespace b { __constant__ int limit; }
__global__ void compare() { assert(b::limit != 5 || a::limit != 7); }
