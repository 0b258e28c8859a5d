#include <getopt.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

static inline int direct_window_size(int descriptor, struct winsize *size) { return ioctl(descriptor, TIOCGWINSZ, size); }

// Swift 6 refuses C's mutable globals.
static inline const char *direct_optarg(void) { return optarg; }
static inline int direct_optind(void) { return optind; }
static inline int direct_optopt(void) { return optopt; }

static inline const char *direct_secure_getenv(const char *name) {
    extern char *secure_getenv(const char *);
    return secure_getenv(name);
}
