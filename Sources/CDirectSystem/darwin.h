#include <copyfile.h>
#include <malloc/malloc.h>
#include <sys/acl.h>
#include <sys/event.h>

// MARK: Sockets

static const int direct_TCP_KEEPIDLE = TCP_KEEPALIVE;
static const int direct_EAI_NODATA = EAI_NODATA;

static inline int direct_bind_interface(int descriptor, const char *name, bool ipv6) {
    // Zero would mean any interface. if_nametoindex sets errno.
    int index = (int)if_nametoindex(name);
    if (index == 0) return -1;
    return ipv6 ? direct_set_option(descriptor, IPPROTO_IPV6, IPV6_BOUND_IF, index)
                : direct_set_option(descriptor, IPPROTO_IP, IP_BOUND_IF, index);
}

static inline void direct_forbid_fragments(int descriptor, bool ipv6) {
    // IPV6_DONTFRAG, which is declared only if a macro is defined before the SDK's modules are built.
    const int ipv6_dont_fragment = 62;
    direct_set_option(descriptor, IPPROTO_IP, IP_DONTFRAG, 1);
    if (ipv6) direct_set_option(descriptor, IPPROTO_IPV6, ipv6_dont_fragment, 1);
}

static inline int direct_unacknowledged(int descriptor) {
    int count = 0;
    socklen_t size = sizeof count;
    return getsockopt(descriptor, SOL_SOCKET, SO_NWRITE, &count, &size) == 0 ? count : 0;
}

static inline int direct_any_descriptor(void) { return kqueue(); }

// MARK: Files

static inline struct timespec direct_modified(const struct stat *status) { return status->st_mtimespec; }

// fsync leaves the bytes in the drive's cache. It is all that some file systems have, such as SMB.
static inline int direct_sync(int descriptor) {
    if (fcntl(descriptor, F_FULLFSYNC) == 0) return 0;
    return errno == ENOTSUP || errno == ENOTTY || errno == EINVAL ? fsync(descriptor) : -1;
}

static inline int direct_reserve(int descriptor, off_t size) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return -1;
    // The length counts from the end of what is allocated.
    fstore_t store = {F_ALLOCATEALL, F_PEOFPOSMODE, 0, size - status.st_blocks * S_BLKSIZE, 0};
    return store.fst_length <= 0 ? 0 : fcntl(descriptor, F_PREALLOCATE, &store);
}

// A broken pipe signals the whole process, so the writing thread's mask is no protection.
static inline void direct_forbid_sigpipe(int descriptor) { fcntl(descriptor, F_SETNOSIGPIPE, 1); }

// The access list is set apart, since COPYFILE_ACL would keep the entries that the new file has inherited.
static inline int direct_copy_attributes(int from, int to) {
    if (fcopyfile(from, to, NULL, COPYFILE_XATTR) != 0) return -1;
    acl_t list = acl_get_fd_np(from, ACL_TYPE_EXTENDED);
    if (!list) {
        if (errno != ENOENT) return -1;
        acl_t inherited = acl_get_fd_np(to, ACL_TYPE_EXTENDED);
        if (!inherited) return errno == ENOENT ? 0 : -1;
        acl_free(inherited);
        if (!(list = acl_init(0))) return -1;
    }
    int result = acl_set_fd_np(to, list, ACL_TYPE_EXTENDED), failure = errno;
    acl_free(list);
    errno = failure;
    return result;
}

// MARK: The process

// It runs on while the machine sleeps, so that a laptop wakes with its DNS answers and idle connections expired.
#define DIRECT_MONOTONIC_CLOCK CLOCK_MONOTONIC_RAW

static inline const char *direct_secure_getenv(const char *name) { return issetugid() ? NULL : getenv(name); }
static inline size_t direct_block_size(void *block) { return malloc_size(block); }

static inline bool direct_random(void *bytes, size_t count) {
    arc4random_buf(bytes, count);
    return true;
}

static inline int direct_processor(void) {
    size_t number = 0;
    pthread_cpu_number_np(&number);
    return (int)number;
}
