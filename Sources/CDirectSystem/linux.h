#include <malloc.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "kqueue_model.h"

// These are declared only as GNU extensions, which a module cannot ask for.
extern void *memmem(const void *, size_t, const void *, size_t);
extern int sched_getcpu(void);
extern char *secure_getenv(const char *);
static const int direct_EAI_NODATA = -5;
static const int direct_O_TMPFILE = 020000000 | O_DIRECTORY;

// MARK: Polling

static const uint32_t direct_EPOLLIN = EPOLLIN;
static const uint32_t direct_EPOLLOUT = EPOLLOUT;
static const uint32_t direct_EPOLLPRI = EPOLLPRI;
static const uint32_t direct_EPOLL_HUNG_UP = EPOLLRDHUP | EPOLLHUP | EPOLLERR;
static const uint32_t direct_EPOLLET = EPOLLET;

static inline int direct_epoll_create(void) { return epoll_create1(EPOLL_CLOEXEC); }
static inline int direct_eventfd(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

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

// MARK: Sockets

static const int direct_TCP_KEEPIDLE = TCP_KEEPIDLE;
static const int direct_SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC;

static inline int direct_bind_interface(int descriptor, const char *name, bool ipv6) {
    return setsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, name, (socklen_t)strlen(name));
}

static inline void direct_forbid_fragments(int descriptor, bool ipv6) {
    direct_set_option(descriptor, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    if (ipv6) direct_set_option(descriptor, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
}

static inline int direct_unacknowledged(int descriptor) {
    int count = 0;
    return ioctl(descriptor, TIOCOUTQ, &count) == 0 ? count : 0;
}

static inline int direct_any_descriptor(void) { return direct_eventfd(); }

enum { direct_batch_count = 16, direct_batch_size = 1 << 16 };

// Datagrams of `segment` bytes each, but for the last, which the kernel has joined.
typedef struct {
    size_t size, segment;
} direct_batch;

typedef union {
    char bytes[CMSG_SPACE(sizeof(int))];
    size_t alignment;
} direct_control;

// `buffer` holds direct_batch_count places of direct_batch_size. glibc declares recvmmsg only as a GNU extension.
static inline long direct_receive_batches(int descriptor, void *buffer, direct_batch *batches) {
    struct { struct msghdr header; unsigned size; } messages[direct_batch_count];
    struct iovec places[direct_batch_count];
    direct_control controls[direct_batch_count];
    for (int index = 0; index < direct_batch_count; index++) {
        places[index] = (struct iovec){(char *)buffer + index * direct_batch_size, direct_batch_size};
        messages[index].header = (struct msghdr){
            .msg_iov = &places[index], .msg_iovlen = 1, .msg_control = &controls[index], .msg_controllen = sizeof *controls};
    }
    long count = syscall(SYS_recvmmsg, descriptor, messages, direct_batch_count, 0, NULL);
    for (int index = 0; index < count; index++) {
        struct cmsghdr *control = CMSG_FIRSTHDR(&messages[index].header);
        int segment = 0;
        if (control && control->cmsg_level == IPPROTO_UDP && control->cmsg_type == UDP_GRO)
            memcpy(&segment, CMSG_DATA(control), sizeof segment);
        batches[index] = (direct_batch){messages[index].size, segment > 0 ? (size_t)segment : messages[index].size};
    }
    return count;
}

static inline long direct_send_batch(int descriptor, const void *bytes, size_t size, uint16_t segment) {
    direct_control storage = {0};
    struct iovec place = {(void *)bytes, size};
    struct msghdr message = {
        .msg_iov = &place, .msg_iovlen = 1, .msg_control = &storage, .msg_controllen = CMSG_SPACE(sizeof segment)};
    struct cmsghdr *control = CMSG_FIRSTHDR(&message);
    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof segment), .cmsg_level = IPPROTO_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(CMSG_DATA(control), &segment, sizeof segment);
    return sendmsg(descriptor, &message, 0);
}

// MARK: Files

static inline int direct_open(const char *path, int flags, mode_t mode) { return open(path, flags, mode); }
static inline int direct_mkdir(const char *path, mode_t mode) { return mkdir(path, mode); }
static inline struct timespec direct_modified(const struct stat *status) { return status->st_mtim; }
static inline int direct_sync(int descriptor) { return fsync(descriptor); }

// The flag is FALLOC_FL_KEEP_SIZE.
static inline int direct_reserve(int descriptor, off_t size) { return (int)syscall(SYS_fallocate, descriptor, 1, 0L, size); }

// A broken pipe signals the thread that wrote, and the threads that write files block it.
static inline bool direct_forbid_sigpipe(int descriptor) { return false; }
static inline void direct_allow_sigpipe(int descriptor) {}

// MARK: The process

#define DIRECT_MONOTONIC_CLOCK CLOCK_MONOTONIC

static inline const char *direct_secure_getenv(const char *name) { return secure_getenv(name); }
static inline size_t direct_block_size(void *block) { return malloc_usable_size(block); }
static inline bool direct_random(void *bytes, size_t count) { return getentropy(bytes, count) == 0; }
static inline const char *direct_read_password(const char *prompt) { return getpass(prompt); }
static inline int direct_processor(void) { return sched_getcpu(); }
