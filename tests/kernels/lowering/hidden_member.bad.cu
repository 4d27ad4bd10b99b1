// expect: race
// What the host knows of a member says nothing of the one that it hides.
struct Base { int step; };
struct Derived : Base { int step; };
__global__ void hidden(int *out, Derived p) { out[p.Base::step >= 1 ? threadIdx.x : 0] = threadIdx.x; }
void launch(int *out, Derived p) {
  int step = p.step;
  if (step >= 1 && step <= 8) hidden<<<1, 64>>>(out, p);
}
