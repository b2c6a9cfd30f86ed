// Runs kernels on the host, and shares no code with the simulator or the sanitizer. A thread is a
// coroutine that pauses at barriers and warp instructions. The kernels are compiled for GCC's
// thread sanitizer, whose hooks are defined here, so every load and store passes through `touch`.
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cuda.hpp"

#define CALLER ((long)__builtin_return_address(0) - 1)

dim3 threadIdx, blockIdx, blockDim, gridDim;
std::set<std::pair<std::string, long>> faults;  // the kind, and an address in the code
int this_launch, this_block = -1, this_thread, phase, warp_phase;  // the host's block is -1
[[noreturn]] void finish(const char* fault);

// ---- Memory. Arrays lie so far apart that an address out of bounds still says whose it is.

struct Visit {
  int launch = -1, block, thread, phase, warp_phase;
  bool unordered() const {
    if (launch != this_launch || this_block < 0) return false;
    const bool warp_met = thread / 32 == this_thread / 32 && warp_phase != ::warp_phase;
    return block != this_block || (thread != this_thread && phase == ::phase && !warp_met);
  }
};
struct Cell { Visit write, read; bool is_set = false, is_on_its_way = false; };  // of two bytes
struct Array { char* start; long bytes; bool is_input; std::vector<Cell> cells; };

constexpr long SPACING = 1L << 36, MOST_ARRAYS = 64;
char* const arena = (char*)mmap(0, SPACING * MOST_ARRAYS, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
std::vector<Array> arrays;

Array* owner(const void* address) {
  const size_t number = size_t((char*)address - arena) / SPACING;
  return number < arrays.size() ? &arrays[number] : nullptr;
}

void spoil(Array& array) {
  std::memset(array.start, 0xff, array.bytes);  // NaN
  array.cells.assign((array.bytes + 1) / 2, {});
}

void* allocate(size_t bytes) {
  if (bytes >> 28 || arrays.size() == MOST_ARRAYS) finish("crash");
  spoil(arrays.emplace_back(Array{arena + arrays.size() * SPACING + SPACING / 2, (long)bytes}));
  return arrays.back().start;
}

// Two stores of one value are no race, and a hook comes before its store. So that is decided later.
struct { char* address; std::string before; long code; } doubtful;
void settle() {
  if (doubtful.address && doubtful.before != std::string(doubtful.address, doubtful.before.size()))
    faults.insert({"race", doubtful.code});
  doubtful.address = nullptr;
}

bool touch(const void* address, long bytes, bool writes, long code, long alignment = 1) {
  Array* array = owner(address);
  if (!array) return true;
  settle();
  const long offset = (char*)address - array->start;
  if (offset % alignment) faults.insert({"misaligned", code}), finish(nullptr);
  if (offset < 0 || offset + bytes > array->bytes) return faults.insert({"out-of-bounds", code}), false;
  if (writes && array->is_input) faults.insert({"changes-input", code});
  const Visit now{this_launch, this_block, this_thread, phase, warp_phase};
  for (long i = offset / 2; i < (offset + bytes + 1) / 2; ++i) {
    Cell& cell = array->cells[i];
    if (!writes && cell.is_on_its_way) faults.insert({"unawaited-copy", code});
    if (!writes && !cell.is_set) faults.insert({"unset", code});
    if ((writes ? cell.read : cell.write).unordered()) faults.insert({"race", code});
    if (writes && cell.write.unordered()) doubtful = {(char*)address, {(char*)address, (size_t)bytes}, code};
    if (writes) cell.write = now, cell.is_set = true;
    else if (!cell.read.unordered()) cell.read = now;
  }
  return true;
}

long branches;  // of one thread, since it last paused
#define HOOKS(n) \
  void __tsan_read##n(void* at) { touch(at, n, false, CALLER, n); } \
  void __tsan_write##n(void* at) { touch(at, n, true, CALLER, n); }
extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void* at, long bytes) { touch(at, bytes, false, CALLER); }
void __tsan_write_range(void* at, long bytes) { touch(at, bytes, true, CALLER); }
void __tsan_init() {}
void __ubsan_handle_out_of_bounds(void*, void*) { faults.insert({"subscript", CALLER}); }
void __sanitizer_cov_trace_pc() { if (++branches > 20'000'000) finish("endless-loop"); }
}

float4::float4(const float4& other) {
  touch(&other, 16, false, CALLER, 16);
  std::memcpy((void*)this, &other, 16);
}

float4& float4::operator=(const float4& other) {
  touch(&other, 16, false, CALLER, 16), touch(this, 16, true, CALLER, 16);
  return *(float4*)std::memmove((void*)this, &other, 16);
}

int cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  if (!touch(from, bytes, false, CALLER) || !touch(to, bytes, true, CALLER)) return 1;
  return std::memcpy(to, from, bytes), 0;
}

int cudaMemset(void* to, int value, size_t bytes) {
  return touch(to, bytes, true, CALLER) ? std::memset(to, value, bytes), 0 : 1;
}

float atomicAdd(float* to, float value) {
  Array* array = owner(to);
  const long offset = array ? (char*)to - array->start : -1;
  if (offset < 0 || offset >= array->bytes) return faults.insert({"out-of-bounds", CALLER}), 0;
  if (!array->cells[offset / 2].is_set) faults.insert({"unset", CALLER});
  array->cells[offset / 2].is_set = true;
  return (*to += value) - value;
}

std::map<std::pair<const void*, size_t>, void*> shared_arrays;
size_t dynamic_bytes;
void* shared_array(const void* site, size_t bytes) {
  void*& start = shared_arrays[{site, bytes ? bytes : dynamic_bytes}];
  return start ? start : start = allocate(bytes ? bytes : dynamic_bytes);
}

// ---- Threads.

struct Copy { void* to; const void* from; size_t bytes; long code; };
enum class State { ready, at_warp, at_barrier, done };
struct Thread {
  ucontext_t context;
  State state;
  int barrier_line;
  unsigned words[6], seen[6];  // what it offers its warp, now and at the last meeting
  std::deque<std::vector<Copy>> groups;  // the last is not yet committed
};
constexpr long STACK = 1 << 17;
Thread threads[1024];
char stacks[1024][STACK];
ucontext_t scheduler;
void (*body)(void*);
void* body_context;

void pause(State state) {
  settle();
  threads[this_thread].state = state;
  swapcontext(&threads[this_thread].context, &scheduler);
}

void wait_for_block(int line) { threads[this_thread].barrier_line = line, pause(State::at_barrier); }

dim3 place(unsigned i, dim3 in) { return {i % in.x, i / in.x % in.y, i / in.x / in.y}; }

bool orders_memory;  // the warp's meeting is a __syncwarp
void run_warp(int first, int end) {
  for (bool meets = true; meets; warp_phase += orders_memory, orders_memory = false) {
    for (this_thread = first; this_thread < end; ++this_thread) {
      if (threads[this_thread].state != State::ready) continue;
      threadIdx = place(this_thread, blockDim), branches = 0;
      swapcontext(&scheduler, &threads[this_thread].context);
    }
    int met = 0;
    for (int i = first; i < end; ++i) {
      std::memcpy(threads[i].seen, threads[i].words, sizeof threads[i].seen);
      if (threads[i].state == State::at_warp) threads[i].state = State::ready, ++met;
    }
    if ((meets = met) && met < end - first) faults.insert({"partial-warp", 0});
    static long meetings;
    if (++meetings > 20'000'000) finish("endless-loop");
  }
}

void run_block(int size) {
  for (auto [site, start] : shared_arrays) spoil(*owner(start));
  for (int i = 0; i < size; ++i) {
    Thread& thread = threads[i];
    getcontext(&thread.context);
    thread.context.uc_stack = {stacks[i], 0, STACK - 4096};
    makecontext(&thread.context, [] { body(body_context), pause(State::done); }, 0);
    thread.state = State::ready, thread.groups = {{}};
  }
  for (phase = 0;; ++phase) {
    for (int first = 0; first < size; first += 32) run_warp(first, std::min(first + 32, size));
    std::set<int> stops;  // lines of barriers, and 0 for the kernel's end
    for (int i = 0; i < size; ++i) {
      const bool waits = threads[i].state == State::at_barrier;
      stops.insert(waits ? threads[i].barrier_line : 0);
      if (waits) threads[i].state = State::ready;
    }
    if (stops.size() > 1) faults.insert({"split", 0});
    if (*stops.rbegin() == 0) return;
    if (phase > 5000) finish("endless-loop");
  }
}

void run_grid(Shape shape, void (*thread)(void*), void* context) {
  gridDim = shape.grid, blockDim = shape.block, dynamic_bytes = shape.shared;
  body = thread, body_context = context, ++this_launch;
  const long size = (long)blockDim.x * blockDim.y * blockDim.z;
  const double blocks = (double)gridDim.x * gridDim.y * gridDim.z;
  if (blocks * size > 1e8) finish("crash");
  for (this_block = 0; this_block < blocks && size >= 1 && size <= 1024; ++this_block)
    blockIdx = place(this_block, gridDim), run_block(size);
  this_block = -1, branches = 0, ++this_launch;
}

// ---- What a warp does together.

const unsigned* words_of(int lane) { return threads[this_thread / 32 * 32 + lane].seen; }

float exchange(float value, int lane) {
  std::memcpy(threads[this_thread].words, &value, 4);
  pause(State::at_warp);
  return lane < 32 ? *(float*)words_of(lane) : value;
}
float __shfl_down_sync(unsigned, float value, int by) { return exchange(value, this_thread % 32 + by); }
float __shfl_xor_sync(unsigned, float value, int bits) { return exchange(value, this_thread % 32 ^ bits); }
void __syncwarp(unsigned) { orders_memory = true, pause(State::at_warp); }

constexpr long MIDDLE = 1 << 25;  // a shared address is an array's number, and 26 bits around this
unsigned __cvta_generic_to_shared(const void* pointer) {
  const Array* array = owner(pointer);
  if (!array) finish("crash");
  return (array - arrays.data()) << 26 | ((char*)pointer - array->start + MIDDLE) % (2 * MIDDLE);
}
half* row_at(unsigned address) { return (half*)(arrays[address >> 26].start + address % (2 * MIDDLE) - MIDDLE); }

void ldmatrix(void** operands, int matrices, bool transposes, long code) {
  const int lane = this_thread % 32;
  threads[this_thread].words[0] = *(unsigned*)operands[matrices];
  if (lane < 8 * matrices) touch(row_at(threads[this_thread].words[0]), 16, false, code, 16);
  pause(State::at_warp);
  for (int m = 0; m < matrices; ++m)
    for (int i = 0; i < 2; ++i) {
      const int across = lane / 4, along = lane % 4 * 2 + i;
      const half* row = row_at(words_of(8 * m + (transposes ? along : across))[0]);
      ((half*)operands[m])[i] = row[transposes ? across : along];
    }
}

void mma_m16n8k16(void** operands) {
  for (int i = 0; i < 6; ++i) threads[this_thread].words[i] = *(unsigned*)operands[4 + i];
  pause(State::at_warp);
  for (int i = 0; i < 4; ++i) {
    const int row = this_thread % 32 / 4 + i / 2 * 8, col = this_thread % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      const half a = ((half*)&words_of(row % 8 * 4 + k % 8 / 2)[k / 8 * 2 + row / 8])[k % 2];
      const half b = ((half*)&words_of(col * 4 + k % 8 / 2)[4 + k / 8])[k % 2];
      *(float*)operands[i] += (float)a * (float)b;
    }
  }
}

void ptx(const char* text, ...) {
  const char* matrices = std::strstr(text, ".x");
  void* operands[10];
  va_list given;
  va_start(given, text);
  for (int i = 0; i < (matrices ? matrices[2] - '0' + 1 : 10); ++i) operands[i] = va_arg(given, void*);
  va_end(given);
  matrices ? ldmatrix(operands, matrices[2] - '0', std::strstr(text, ".trans"), CALLER)
           : mma_m16n8k16(operands);
}

// A copy arrives as late as it may, and its target is NaN meanwhile.
void set_on_its_way(const Copy& copy, bool is) {
  Array& array = *owner(copy.to);
  for (size_t i = 0; i < copy.bytes; i += 2) array.cells[((char*)copy.to - array.start + i) / 2].is_on_its_way = is;
  is ? std::memset(copy.to, 0xff, copy.bytes) : std::memcpy(copy.to, copy.from, copy.bytes);
}

void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  if (!touch(from, bytes, false, CALLER, bytes) || !touch(to, bytes, true, CALLER, bytes)) return;
  set_on_its_way(threads[this_thread].groups.back().emplace_back(Copy{to, from, bytes, CALLER}), true);
}

void __pipeline_commit() { threads[this_thread].groups.emplace_back(); }

void __pipeline_wait_prior(size_t left) {
  for (auto& groups = threads[this_thread].groups; groups.size() > left + 1; groups.pop_front())
    for (const Copy& copy : groups.front()) touch(copy.to, copy.bytes, true, copy.code), set_on_its_way(copy, false);
}

// ---- Reads a call from stdin. Writes the output, which of it was stored, and the faults as text.

std::vector<Pointer> arguments;

void finish(const char* fault) {
  if (fault) faults.insert({fault, 0});
  const Array& out = *owner(arguments.back().address);
  std::fwrite(out.start, 1, out.bytes, stdout);
  for (long i = 0; i < out.bytes / 2; i += 2) std::putchar(out.cells[i].is_set);
  for (auto [kind, code] : faults) std::printf("%s,%lx\n", kind.c_str(), code);
  std::fflush(stdout), _exit(0);
}

unsigned read_number() {
  unsigned value;
  return std::fread(&value, sizeof value, 1, stdin) ? value : (_exit(1), 0);
}

int main() {
  static char spare[1 << 16];  // a subscript out of bounds may have ruined a thread's stack
  const stack_t stack{spare, 0, sizeof spare};
  struct sigaction on_crash = {};
  on_crash.sa_handler = [](int) { finish("crash"); }, on_crash.sa_flags = SA_ONSTACK;
  sigaltstack(&stack, nullptr);
  for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigaction(signal, &on_crash, nullptr);

  arrays.reserve(MOST_ARRAYS);
  const dim3 grid{read_number(), read_number(), read_number()};
  const dim3 block{read_number(), read_number(), read_number()};
  std::vector<double> scalars(read_number());
  std::fread(scalars.data(), sizeof(double), scalars.size(), stdin);
  for (int left = read_number(); left--;) {  // the last is the output
    const size_t bytes = read_number();
    arguments.push_back({allocate(bytes), bytes});
    if (!(arrays.back().is_input = left)) break;
    std::fread(arrays.back().start, 1, bytes, stdin);
    for (Cell& cell : arrays.back().cells) cell.is_set = true;
  }
  call(Shape(grid, block, 16 << 10), arguments.data(), scalars.data());
  finish(nullptr);
}
