// expect: race
// flags: --local-size 8 --num-groups 1000000
// Indices from a table that the source gives.
constant int order[8] = {3, 1, 4, 0, 5, 7, 2, 1};

kernel void constant_table(global int *out) {
  out[8 * get_group_id(0) + order[get_local_id(0)]] = get_local_id(0);
}
