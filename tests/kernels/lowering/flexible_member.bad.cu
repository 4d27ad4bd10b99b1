// expect: unknown (unmodelled)
// flags: --local-size 6 --num-groups 1
// A last member of one element may be meant as a flexible one, or not.
struct List { int count, items[1]; };
__global__ void flexible_member(List *list) {
  int *items = list->items;
  items[threadIdx.x] = 1;
}
