// expect: bounds
// flags: --local-size 1 --num-groups 1
struct Label { char name[4], rest[4]; };
__global__ void show() {
  Label label = {};
  for (int i = 0; i < 4; i++) label.name[i] = 'a';
  printf("%s %p\n", label.name, label.rest + 4);
}
