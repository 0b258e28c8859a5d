#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

// Whether Swift sees glibc's enum of these depends on which C module a compiler job happens to load first.
static const int direct_SOCK_STREAM = SOCK_STREAM;
static const int direct_SOCK_DGRAM = SOCK_DGRAM;
static const int direct_SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC;

static inline int direct_window_size(int descriptor, struct winsize *size) { return ioctl(descriptor, TIOCGWINSZ, size); }
static inline int direct_unacknowledged(int descriptor) {
    int count = 0;
    return ioctl(descriptor, TIOCOUTQ, &count) == 0 ? count : 0;
}

// epoll_pwait2, which counts in nanoseconds, came with Linux 5.11. Older kernels and sandboxes refuse it.
static inline int direct_epoll_wait(int descriptor, struct epoll_event *events, int count, long nanoseconds) {
#ifdef SYS_epoll_pwait2
    if (nanoseconds % 1000000 != 0) {
        struct timespec timeout = {nanoseconds / 1000000000, nanoseconds % 1000000000};
        int result = (int)syscall(SYS_epoll_pwait2, descriptor, events, count, &timeout, NULL, 0);
        if (result >= 0 || errno == EINTR) return result;
    }
#endif
    return epoll_wait(descriptor, events, count, (int)((nanoseconds + 999999) / 1000000));
}

// glibc declares these only as GNU extensions. The flags passed are MFD_CLOEXEC and FALLOC_FL_KEEP_SIZE.
static inline int direct_memory_file(void) { return (int)syscall(SYS_memfd_create, "text", 1); }
static inline int direct_reserve(int descriptor, long size) { return (int)syscall(SYS_fallocate, descriptor, 1, 0L, size); }
static inline int direct_contains(const void *bytes, size_t count, const void *part, size_t length) {
    extern void *memmem(const void *, size_t, const void *, size_t);
    return memmem(bytes, count, part, length) != NULL;
}
static inline int direct_processor(void) {
    extern int sched_getcpu(void);
    return sched_getcpu();
}
static inline char *direct_strptime(const char *text, const char *format, struct tm *date) {
    extern char *strptime(const char *, const char *, struct tm *);
    return strptime(text, format, date);
}

static inline const char *direct_secure_getenv(const char *name) {
    extern char *secure_getenv(const char *);
    return secure_getenv(name);
}
