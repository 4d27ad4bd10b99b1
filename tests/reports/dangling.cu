// run dangling.cu --local-size 1 --num-groups 1 --buffer x=4 --arg i=0
__global__ void keep(int *x, int i) {
  int *kept;
  {
    int pair[2] = {1, 2};
    kept = pair;
  }
  *x = kept[i];
}
