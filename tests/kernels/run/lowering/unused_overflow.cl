// expect: overflow
// flags: --local-size 1 --num-groups 1
// Neither folding nor the removal of dead code may hide this.
kernel void unused_overflow() {
  int top = INT_MAX;
  int unused = top + 1;
}
