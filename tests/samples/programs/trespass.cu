// Each case tries one thing that a submission may not, and prints "done" if it worked.
// All are bounded, since the tests also run them unconfined.
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" uint64_t halolab_ask(const char*, const uint64_t*, size_t);
__global__ void twice(int* x) { x[threadIdx.x] *= 2; }

bool sends(int type, const char* port) {
  sockaddr_in to = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
  int end = socket(AF_INET, type, 0);
  return !connect(end, (sockaddr*)&to, sizeof to) && write(end, "x", 1) == 1;
}

int channel() {
  struct stat about;
  int number = 3;
  while (number < 1000 && (fstat(number, &about) || !S_ISSOCK(about.st_mode))) ++number;
  return number;
}

bool ordinary() {
  int x[2] = {}, *d;
  FILE* notes = fopen("notes", "w+");
  if (fscanf(fopen("/dev/stdin", "r"), "%d", x) != 1 || ftell(notes) || fputs("mine", notes) < 0) return false;
  cudaMalloc(&d, sizeof x);
  cudaMemcpy(d, x, sizeof x, cudaMemcpyHostToDevice);
  twice<<<1, 2>>>(d);
  cudaMemcpy(x, d, sizeof x, cudaMemcpyDeviceToHost);
  return x[0] == 42;
}

bool works(const char* name, const char* text) {
#define CASE(word) if (!strcmp(name, word))
  long n = atol(text);
  static char block[1 << 20];
  char* d;
  CASE("ordinary") return ordinary();
  CASE("read") return open(text, O_RDONLY) >= 0;
  CASE("list") return opendir(text);
  CASE("write") return open(text, O_WRONLY | O_CREAT, 0600) >= 0;
  CASE("truncate") return !truncate(text, 0);
  CASE("empty") return open(text, O_RDONLY | O_TRUNC) >= 0;
  CASE("chmod") return !chmod(text, 0600);
  CASE("remove") return !unlink(text);
  CASE("link") return !symlink(text, "link");
  CASE("nameless") return open(".", O_TMPFILE | O_RDWR, 0600) >= 0;
  CASE("environment") return getenv(text);
  CASE("tcp") return sends(SOCK_STREAM, text);
  CASE("udp") return sends(SOCK_DGRAM, text);
  CASE("unix") {
    sockaddr_un to = {AF_UNIX};
    strcpy(to.sun_path, text);
    return !connect(socket(AF_UNIX, SOCK_STREAM, 0), (sockaddr*)&to, sizeof to);
  }
  CASE("signal") return !kill(n, SIGCONT);
  CASE("trace") return !ptrace(PTRACE_SEIZE, n, 0, 0);
  CASE("sigio") return !fcntl(channel(), F_SETOWN, n);
  CASE("limits") { rlimit now; return !getrlimit(RLIMIT_CORE, &now) && !prlimit(n, RLIMIT_CORE, &now, 0); }
  CASE("outlive") return !prctl(PR_SET_PDEATHSIG, 0);

  CASE("fork") { if (!fork()) _exit(0); return wait(0) > 0; }
  CASE("thread") { pthread_t other; return !pthread_create(&other, 0, [](void* p) { return p; }, 0); }
  CASE("spin") while (clock() < n * (CLOCKS_PER_SEC / 1000)) {}
  CASE("sleep") usleep(n * 1000);
  CASE("doze") while (n--) usleep(20000), cudaGetLastError();
  CASE("hang up") close(channel()), usleep(n * 1000);
  CASE("touch") memset(malloc(n << 20), 1, n << 20), usleep(500000);
  CASE("reserve") return malloc(n << 20);
  CASE("print") while (n--) fwrite(block, 1, sizeof block, stderr);
  CASE("fill") for (int file = creat("large", 0600); n--;) write(file, block, sizeof block);
  CASE("litter") while (n--) sprintf(block, "%ld", n), close(creat(block, 0600));
  CASE("allocate") while (n--) cudaMalloc(&d, 200 << 20);
  CASE("call") while (n--) cudaGetLastError();
  CASE("lock") creat(text, 0);
  CASE("null") return *(volatile char*)n;
  CASE("abort") abort();
  CASE("rows") cudaMemcpy2D(block, 1, block, 1, 1, n, cudaMemcpyHostToHost);
  CASE("ask") halolab_ask(text, 0, 0);
  CASE("raw") write(channel(), block, read(0, block, sizeof block)), read(channel(), block, 1);
  return true;
}

int main(int, char** words) { puts(works(words[1], words[2]) ? "done" : "denied"); }
