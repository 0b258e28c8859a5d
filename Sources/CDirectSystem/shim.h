// What differs between glibc, musl and Darwin, and what Swift cannot import: variadic functions and some macros.
// glibc's enum constants stay in here too. Whether Swift sees them depends on which C module a job loads first.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <math.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static inline int direct_errno(void) { return errno; }
static inline void direct_clear_errno(void) { errno = 0; }

static inline int direct_set_option(int descriptor, int level, int option, int value) {
    return setsockopt(descriptor, level, option, &value, sizeof value);
}

// Both define the same names, but for the calls that only Linux has.
#ifdef __APPLE__
#include "darwin.h"
#else
#include "linux.h"
#endif

// MARK: Sockets

static const int direct_SOCK_STREAM = SOCK_STREAM;
static const int direct_SOCK_DGRAM = SOCK_DGRAM;
static const int direct_IPPROTO_TCP = IPPROTO_TCP;
static const int direct_MSG_NOSIGNAL = MSG_NOSIGNAL;
static const int direct_SHUT_WR = SHUT_WR;

// Non-blocking and closed on exec, on a system whose `socket` takes no flags.
static inline int direct_portable_socket(int domain, int type) {
    int descriptor = socket(domain, type, 0);
    if (descriptor < 0) return -1;
    if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0 && fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0) {
#ifdef SO_NOSIGPIPE
        direct_set_option(descriptor, SOL_SOCKET, SO_NOSIGPIPE, 1);
#endif
        return descriptor;
    }
    int failure = errno;
    close(descriptor);
    errno = failure;
    return -1;
}

// MARK: Files

static inline int direct_duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }
static inline bool direct_is_open(int descriptor) { return fcntl(descriptor, F_GETFD) >= 0; }
static inline bool direct_is_regular(mode_t mode) { return S_ISREG(mode); }
static inline bool direct_is_directory(mode_t mode) { return S_ISDIR(mode); }
static inline const char *direct_entry_name(const struct dirent *entry) { return entry->d_name; }

// Zero if it is no terminal.
static inline int direct_terminal_width(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

// MARK: The process

static inline uintptr_t direct_thread(void) { return (uintptr_t)pthread_self(); }
static inline void direct_ignore_signal(int number) { signal(number, SIG_IGN); }
static inline void direct_restore_signal(int number) { signal(number, SIG_DFL); }

static inline int64_t direct_clock(clockid_t clock) {
    struct timespec time = {0, 0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
static inline int64_t direct_monotonic_time(void) { return direct_clock(DIRECT_MONOTONIC_CLOCK); }
static inline int64_t direct_wall_time(void) { return direct_clock(CLOCK_REALTIME); }
static inline int64_t direct_cpu_time(void) { return direct_clock(CLOCK_PROCESS_CPUTIME_ID); }

// The thread inherits a mask that blocks all but faults, so it takes none of the host's signals.
static inline bool direct_detach_thread(void *(*body)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
    sigset_t blocked, earlier;
    sigfillset(&blocked);
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) sigdelset(&blocked, faults[index]);
    pthread_sigmask(SIG_SETMASK, &blocked, &earlier);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, body, argument) == 0;
    if (started) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return started;
}

// Darwin's hard limit is often infinite, which setrlimit(2) says may be refused for open files.
static inline void direct_allow_all_open_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    rlim_t earlier = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
#ifdef OPEN_MAX
    limit.rlim_cur = OPEN_MAX;
    if (earlier < OPEN_MAX) setrlimit(RLIMIT_NOFILE, &limit);
#endif
}

static inline bool direct_contains(const void *bytes, size_t count, const void *part, size_t length) {
    // Darwin's memmem finds an empty part nowhere.
    return length == 0 || memmem(bytes, count, part, length) != NULL;
}
