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

// A folder's access list is inherited whatever the mode, and wins over it. So what is for its owner alone is made with
// a list that inherits nothing. Flags of -1 make a folder.
static inline int direct_make_private(const char *path, int flags, mode_t mode) {
    filesec_t security = filesec_init();
    acl_t list = acl_init(0);
    acl_flagset_t list_flags;
    int result = -1;
    if (security && list && acl_get_flagset_np(list, &list_flags) == 0 &&
        acl_add_flag_np(list_flags, ACL_FLAG_NO_INHERIT) == 0 && filesec_set_property(security, FILESEC_ACL, &list) == 0 &&
        filesec_set_property(security, FILESEC_MODE, &mode) == 0) {
        result = flags == -1 ? mkdirx_np(path, security) : openx_np(path, flags, security);
    }
    int failure = errno;
    if (list) acl_free(list);
    if (security) filesec_free(security);
    errno = failure;
    // A file system without access lists has none to inherit.
    if (result >= 0 || errno != ENOTSUP) return result;
    return flags == -1 ? mkdir(path, mode) : open(path, flags, mode);
}

static inline int direct_open(const char *path, int flags, mode_t mode) {
    return flags & O_CREAT && !(mode & 077) ? direct_make_private(path, flags, mode) : open(path, flags, mode);
}

static inline int direct_mkdir(const char *path, mode_t mode) {
    return mode & 077 ? mkdir(path, mode) : direct_make_private(path, -1, mode);
}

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

// A broken pipe signals the whole process, so the writing thread's mask is no protection. The flag holds for all who
// share the open file. Returns whether it has been set here, and so has to be cleared again.
static inline bool direct_forbid_sigpipe(int descriptor) {
    struct sigaction action;
    if (sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_IGN) return false;
    return fcntl(descriptor, F_GETNOSIGPIPE) == 0 && fcntl(descriptor, F_SETNOSIGPIPE, 1) == 0;
}

static inline void direct_allow_sigpipe(int descriptor) { fcntl(descriptor, F_SETNOSIGPIPE, 0); }

static inline bool direct_denies_deleting(acl_t list) {
    acl_entry_t entry;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(list, which, &entry) == 0; which = ACL_NEXT_ENTRY) {
        acl_tag_t tag;
        acl_permset_mask_t rights;
        if (acl_get_tag_type(entry, &tag) == 0 && tag == ACL_EXTENDED_DENY &&
            acl_get_permset_mask_np(entry, &rights) == 0 && rights & ACL_DELETE) {
            return true;
        }
    }
    return false;
}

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
    // With such a list, the new file could be neither renamed nor removed.
    bool is_refused = direct_denies_deleting(list);
    int result = is_refused ? -1 : acl_set_fd_np(to, list, ACL_TYPE_EXTENDED), failure = is_refused ? EACCES : errno;
    acl_free(list);
    errno = failure;
    return result;
}

// MARK: The process

// It runs on while the machine sleeps, so that a laptop wakes with its DNS answers expired.
#define DIRECT_MONOTONIC_CLOCK CLOCK_MONOTONIC_RAW

static inline const char *direct_secure_getenv(const char *name) { return issetugid() ? NULL : getenv(name); }
static inline size_t direct_block_size(void *block) { return malloc_size(block); }

static inline bool direct_random(void *bytes, size_t count) {
    arc4random_buf(bytes, count);
    return true;
}

// getpass would cut a password short at 128 bytes. Null if even this has too little room.
static inline const char *direct_read_password(const char *prompt) {
    extern char *readpassphrase(const char *, char *, size_t, int);
    static char text[8192];
    return readpassphrase(prompt, text, sizeof text, 0) && strlen(text) < sizeof text - 1 ? text : NULL;
}

static inline int direct_processor(void) {
    size_t number = 0;
    pthread_cpu_number_np(&number);
    return (int)number;
}
