// What generated programs share. Without CUDA, it runs each launch one thread after another, and
// checks each access by itself, so that nothing of kernelproof takes part.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <vector>

#ifdef __CUDACC__
#define LAUNCH(kernel, grid, block, bytes, ...) kernel<<<grid, block, bytes>>>(__VA_ARGS__)
#define SHARED(name) extern __shared__ int name[]
#define GET(pointer, index) (pointer)[index]
#define PUT(pointer, index, value) (pointer)[index] = (value)
#else
#include <stdio.h>
#define __global__
enum { cudaMemcpyHostToDevice };
struct Index { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
struct Defect { const char *what; };
struct Cell { long writer, reader; };
const long NOBODY = -1, MANY = -2, GAP = 1 << 14;
struct Buffer { int *start; size_t bytes; bool is_freed; std::vector<Cell> cells; };
static int arena[64 * GAP];
static std::vector<Buffer> buffers;
static int *shared;
static long launches;

static int cudaMalloc(int **slot, size_t bytes) {
  *slot = arena + GAP * (2 * buffers.size() + 1);
  if (bytes > GAP || *slot >= arena + 63 * GAP) abort();
  buffers.push_back({*slot, bytes, false, {}});
  return 0;
}
// Buffers lie far apart, so a pointer belongs to the nearest.
static Buffer &buffer_of(const int *pointer) { return buffers.at((pointer - arena) / (2 * GAP)); }
static int cudaFree(int *pointer) {
  Buffer &buffer = buffer_of(pointer);
  buffer.is_freed |= pointer == buffer.start;
  return 0;
}
static int cudaMemcpy(int *to, const int *from, size_t bytes, int) { return memcpy(to, from, bytes), 0; }
static int cudaMemset(int *to, int byte, size_t bytes) { return memset(to, byte, bytes), 0; }

static int &touch(const int *pointer, long index, bool writes) {
  Buffer &buffer = buffer_of(pointer);
  long at = pointer - buffer.start + index, me = blockIdx.x * blockDim.x + threadIdx.x;
  if (buffer.is_freed) throw Defect{"dangling"};
  if (at < 0 || at >= long(buffer.bytes / sizeof(int))) throw Defect{"bounds"};
  Cell &cell = buffer.cells[at];
  auto is_other = [&](long thread) { return thread != NOBODY && thread != me; };
  if (is_other(cell.writer) || (writes && is_other(cell.reader))) throw Defect{"race"};
  if (writes) cell.writer = me;
  else cell.reader = is_other(cell.reader) ? MANY : me;
  return buffer.start[at];
}

template <class Body> void launch(unsigned grid, unsigned block, size_t bytes, Body body) {
  launches++;
  if (grid == 0) return;
  if (block > 1024) throw Defect{"launch"};
  cudaMalloc(&shared, bytes);
  for (Buffer &buffer : buffers) buffer.cells.assign(buffer.bytes / sizeof(int), {NOBODY, NOBODY});
  gridDim.x = grid, blockDim.x = block;
  for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++) {
    buffers.back().cells.assign(bytes / sizeof(int), {NOBODY, NOBODY});
    for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++) body();
  }
  buffers.pop_back();
}
#define LAUNCH(kernel, grid, block, bytes, ...) launch(grid, block, bytes, [&] { kernel(__VA_ARGS__); })
#define SHARED(name) int *name = shared
#define GET(pointer, index) touch(pointer, index, false)
#define PUT(pointer, index, value) touch(pointer, index, true) = (value)
static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }

// Prints `clean`, `idle` if nothing is ever launched, or the first defect.
static void run_all(int (*program)(int, int)) {
  launches = 0;
  for (int a = 1; a <= MAX_A; a++)
    for (int b = 1; b <= MAX_B; b++) {
      buffers.clear();
      try {
        program(a, b);
      } catch (Defect defect) {
        printf("%s with a = %d, b = %d\n", defect.what, a, b);
        return;
      }
    }
  puts(launches ? "clean" : "idle");
}
#endif

struct Config { char tag; int count; long wide; int list[3]; };
struct Box {
  int kept;
  explicit Box(int value) : kept(value) {}
  virtual int get() const { return kept; }
};
struct Bigger : Box {
  using Box::Box;
  int get() const override { return kept + 1; }
};
static int setting;
static Config settings;
static int same(int value) { return value; }
static int next(int value) { return value + 1; }
static void set(int *to, int value) { *to = value; }
static void bump(int &value, int by) { value += by; }
static Config configured(int count) { return {'c', count, count, {1, count, 3}}; }
static int depth(int levels) { return levels > 0 ? 1 + depth(levels - 1) : 0; }
static int *ints(size_t count) {
  int *buffer;
  cudaMalloc(&buffer, count * sizeof(int));
  return buffer;
}
