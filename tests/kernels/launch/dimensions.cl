// expect: pass
// flags: --local-size 4,1 --global-size 8,1
// The launch has as many dimensions as its flags, whatever their sizes.
kernel void dimensions(void) { __assert(get_work_dim() == 2); }
