// expect: race
// flags: --local-size 1 --num-groups 2 --buffer flag=4
// The second group stores what the first stored last, but not what it stored before.
kernel void same_last_value(global int *flag) {
  for (int i = 9 * get_group_id(0); i < 10; i++)
    *flag = i;
}
