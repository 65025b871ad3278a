// Runs a grid one block at a time, and checks each access to device memory against what the launch declared.
#include <ucontext.h>

struct Index { unsigned x, y; };
struct Range { unsigned long low, high, written; };
Index blockIdx, threadIdx;

namespace {
const int THREADS = 256, STACK = 1 << 15;
ucontext_t scheduler, fibres[THREADS];
char stacks[THREADS][STACK];
bool finished[THREADS];
void (*body)(void**);
void** arguments;
const Range* ranges;  // The first is all device memory.
int range_count, faults;

void fibre() { body(arguments); finished[threadIdx.x] = true; }

void check(unsigned long at, unsigned long size, bool writing) {
  if (at < ranges->low || at >= ranges->high) return;
  for (int i = 1; i < range_count; ++i)
    if (at >= ranges[i].low && at + size <= ranges[i].high && (ranges[i].written || !writing)) return;
  faults |= writing ? 2 : 1;
}

void run_with_barriers() {
  for (int t = 0; t < THREADS; ++t) {
    if (!fibres[t].uc_link) getcontext(&fibres[t]);
    fibres[t].uc_stack = {stacks[t], 0, STACK}, fibres[t].uc_link = &scheduler, finished[t] = false;
    makecontext(&fibres[t], fibre, 0);
  }
  for (int round = blockIdx.x, done = 0; !done; ++round) {
    for (int t = 0; t < THREADS; ++t) {  // Forwards and backwards in turn, to show a missing barrier.
      threadIdx.x = round % 2 ? t : THREADS - 1 - t;
      swapcontext(&scheduler, &fibres[threadIdx.x]);
      done += finished[threadIdx.x];
    }
    if (done % THREADS) faults |= 8;
  }
}
}  // namespace

extern "C" {
void __syncthreads() { swapcontext(&fibres[threadIdx.x], &scheduler); }

int run(void (*kernel)(void**), void** given, int columns, int rows, int barriers, const Range* allowed, int count) {
  body = kernel, arguments = given, ranges = allowed, range_count = count, faults = 0;
  for (blockIdx.y = 0; blockIdx.y < rows; ++blockIdx.y)
    for (blockIdx.x = 0; blockIdx.x < columns; ++blockIdx.x)
      if (barriers) run_with_barriers();
      else for (threadIdx.x = 0; threadIdx.x < THREADS; ++threadIdx.x) body(arguments);
  return faults;
}

// The compiler's sanitisers call these.
#define SIZED(n) \
  void __asan_load##n##_noabort(unsigned long at) { check(at, n, false); } \
  void __asan_store##n##_noabort(unsigned long at) { check(at, n, true); }
SIZED(1) SIZED(2) SIZED(4) SIZED(8) SIZED(16)
void __asan_loadN_noabort(unsigned long at, unsigned long size) { check(at, size, false); }
void __asan_storeN_noabort(unsigned long at, unsigned long size) { check(at, size, true); }
void __ubsan_handle_type_mismatch_v1(void*, void*) { faults |= 4; }
}
