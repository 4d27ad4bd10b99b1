// expect: unknown
// flags: --local-size 32 --num-groups 1
// Another file may count the calls in a variable, or wait at a barrier.
int next_ticket(int);
kernel void draw(global int *x) { x[get_global_id(0)] = next_ticket(1); }
