// ---fake_divergence -g 12,3,1 -l 4,1,1
#include "tangle.h"

struct Inner { uchar tag; int weights[3]; };
struct State { int seed; struct Inner inner[2]; long total; int *cursor; uint mask; };

int never_called(struct State *state);

int weigh(struct State *state, int which, int unused) {
  int sum = 0;
#pragma unroll
  for (int i = 0; i < 3; i++) {
    if (state->inner[which].weights[i] < -1000)
      return never_called(state);
    sum += CHECKED_ADD(state->inner[which].weights[i], *state->cursor);
  }
  return sum;
}

int never_called(struct State *state) {
  while (state->seed > 0) state->seed /= 2;
  return state->seed;
}

uint scramble(struct State *state, uint bits) {
  uint spun = rotate(bits ^ state->mask, (uint)(state->inner[1].tag + 2));
  state->total += popcount(bits);
  return spun > 7 ? spun : 7;
}

kernel void entry(global ulong *result, global int *sequence_input) {
  struct State state = {5, {{1, {2, 3, 4}}, {3, {6, 7, 8}}}, 0, 0, 0xf00d};
  state.cursor = &state.seed;
  word hash = 17;
  for (int round = 0; round < 2; round++)
    hash = hash * 31 + weigh(&state, round, 9);
  if (sequence_input[0] != 10) hash = 0;
  hash += scramble(&state, (uint)hash);
  hash += state.total;
  result[get_global_id(1) * get_global_size(0) + get_global_id(0)] = hash;
}
