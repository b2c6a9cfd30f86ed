// Runs a kernel as host C++. A thread is a coroutine that pauses at each barrier, and an array
// checks every subscript. It shares no code with the simulator or the sanitizer.
#include <cmath>
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

struct Dim { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
int this_block, this_thread, phase, barrier_line;
long turns;
std::set<std::tuple<std::string, std::string, int>> faults;  // kind, array, line

template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return a < b ? a : b; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a > b ? a : b; }

struct Endless {};
bool another_turn() { return ++turns < 1000000 ? true : throw Endless(); }

struct Visit {
  int block = -1, thread = 0, phase = 0;
  bool unordered() const {
    return block >= 0 && (block != this_block || (thread != this_thread && phase == ::phase));
  }
};

struct Storage {
  std::string name;
  std::vector<float> values;
  std::vector<Visit> writes, reads;
  bool is_input = false;
  Storage(std::string name, long n) : name(name), values(n, NAN), writes(n), reads(n) {}
};

struct Index {
  long at;
  int line;
  template <class T> Index(T at, int line = __builtin_LINE()) : at(at), line(line) {}
};

struct Cell {
  Storage* array;
  long at;
  int line;
  void fault(const char* kind) const { faults.insert({kind, array->name, line}); }
  bool exists() const {
    if (at >= 0 && at < (long)array->values.size()) return true;
    fault("out-of-bounds");
    return false;
  }
  operator float() const {
    if (!exists()) return 0;
    if (array->is_input) return array->values[at];
    if (array->writes[at].block < 0) fault("unset");
    if (array->writes[at].unordered()) fault("race");
    if (!array->reads[at].unordered()) array->reads[at] = {this_block, this_thread, phase};
    return array->values[at];
  }
  void operator=(float value) {
    if (!exists()) return;
    const bool differs = std::memcmp(&value, &array->values[at], sizeof value);
    if (array->reads[at].unordered() || (differs && array->writes[at].unordered())) fault("race");
    array->writes[at] = {this_block, this_thread, phase};
    array->values[at] = value;
  }
  void operator=(const Cell& other) { *this = float(other); }
};

// The template's arguments are the extents after the first.
template <int... Rest> struct Array {
  Storage* array;
  long start = 0;
  Cell operator[](Index i) const { return {array, start + i.at, i.line}; }
};
template <int Next, int... Rest> struct Array<Next, Rest...> {
  Storage* array;
  long start = 0;
  Array<Rest...> operator[](Index i) const { return {array, start + i.at * (Next * ... * Rest)}; }
};

// What lasts as long as a block: shared arrays under the owner -1, and each thread's own.
std::map<std::pair<std::string, int>, std::unique_ptr<Storage>> block_arrays;
template <int First, int... Rest> Array<Rest...> declare(const char* name, int owner) {
  auto& array = block_arrays[{name, owner}];
  if (!array) array = std::make_unique<Storage>(name, (First * ... * Rest));
  return {array.get()};
}
Storage constant_filter("c_filter", 0);
template <int First, int... Rest> Array<Rest...> constant() { return {&constant_filter}; }

struct Thread {
  struct promise_type {
    Thread get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  std::coroutine_handle<> handle;
};

Dim place(unsigned i, Dim in) { return {i % in.x, i / in.x % in.y, i / in.x / in.y}; }

template <class Start> void run_block(Start start) {
  std::vector<Thread> threads;
  for (unsigned i = 0; i < blockDim.x * blockDim.y * blockDim.z; ++i) threads.push_back(start());
  for (bool waiting = true; waiting; ++phase) {
    std::set<int> stops;  // lines of barriers, and 0 for the kernel's end
    for (this_thread = 0; this_thread < (int)threads.size(); ++this_thread) {
      threadIdx = place(this_thread, blockDim);
      turns = barrier_line = 0;
      if (!threads[this_thread].handle.done()) threads[this_thread].handle.resume();
      stops.insert(barrier_line);
    }
    if (stops.size() > 1) faults.insert({"split", "", *stops.rbegin()});
    if (phase > 100000) throw Endless();
    waiting = *stops.rbegin() > 0;
  }
  for (Thread thread : threads) thread.handle.destroy();
  block_arrays.clear();
}

int read_int() {
  int value;
  return std::fread(&value, sizeof value, 1, stdin) ? value : (std::abort(), 0);
}
Dim read_dim() { return {(unsigned)read_int(), (unsigned)read_int(), (unsigned)read_int()}; }

std::vector<Storage*> arguments;
void read_argument(int& size) { size = read_int(); }
void read_argument(Array<>& argument) {
  const int n = read_int();
  argument.array = arguments.emplace_back(new Storage("argument", n));
  if ((argument.array->is_input = read_int())) std::fread(argument.array->values.data(), 4, n, stdin);
}

// Reads the launch from stdin. Writes the output, which of it was stored, and the faults as text.
template <class... Parameters> void serve(Thread (*kernel)(Parameters...)) {
  gridDim = read_dim(), blockDim = read_dim();
  std::tuple<Parameters...> values;
  std::apply([](auto&... each) { (read_argument(each), ...); }, values);
  constant_filter = *arguments[1];
  try {
    for (this_block = 0; this_block < int(gridDim.x * gridDim.y * gridDim.z); ++this_block) {
      blockIdx = place(this_block, gridDim), phase = 0;
      run_block([&] { return std::apply(kernel, values); });
    }
  } catch (Endless) {
    faults.insert({"endless-loop", "", 0});
  }
  const Storage& out = *arguments.back();
  std::fwrite(out.values.data(), 4, out.values.size(), stdout);
  for (const Visit& write : out.writes) std::putchar(write.block >= 0);
  for (auto [kind, array, line] : faults) std::printf("%s,%s,%d\n", kind.c_str(), array.c_str(), line);
}

#define __syncthreads() (barrier_line = __LINE__, co_await std::suspend_always())
#define for(...) for (__VA_ARGS__) if (!another_turn()) {} else
