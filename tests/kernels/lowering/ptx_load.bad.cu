// expect: race
// flags: --local-size 32 --num-groups 1
// A load in inline PTX is an access, though LLVM takes the statement to touch no memory.
__global__ void ptx_load(float *data) {
  unsigned lane;
  float value;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("ld.global.nc.f32 %0, [%1 + 4];" : "=f"(value) : "l"(data + lane));
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  data[lane] = value;
}
