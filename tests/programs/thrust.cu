// expect: pass
// At this size the blocks of a scan and of a sort signal to each other.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
int main() {
  thrust::device_vector<int> x(20000);
  thrust::sequence(x.begin(), x.end(), 19999, -1);
  thrust::sort(x.begin(), x.end());
  thrust::inclusive_scan(x.begin(), x.end(), x.begin());
  assert(x[3] == 6 && x[19999] == 199990000);
}
