// As much of Darwin's <sys/event.h> as `KqueuePoller` uses. Linux has no kqueue: Tests/Portable/kqueue.c models one, and
// a debug build into which that is preloaded takes the portable paths. A release build never refers to it.
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define EVFILT_READ (-1)
#define EVFILT_WRITE (-2)
#define EVFILT_USER (-10)
#define EV_ADD 0x0001
#define EV_DELETE 0x0002
#define EV_CLEAR 0x0020
#define EV_EOF 0x8000
#define NOTE_TRIGGER 0x01000000

struct kevent64_s {
    uint64_t ident;
    int16_t filter;
    uint16_t flags;
    uint32_t fflags;
    int64_t data;
    uint64_t udata;
    uint64_t ext[2];
};

// The symbols have names of their own, so that a program which links libkqueue is not taken for a test.
extern int kqueue(void) __asm__("direct_model_kqueue") __attribute__((weak));
extern int kevent64(int, const struct kevent64_s *, int, struct kevent64_s *, int, unsigned, const struct timespec *)
    __asm__("direct_model_kevent64") __attribute__((weak));

static inline bool direct_has_kqueue_model(void) { return kqueue != NULL; }
