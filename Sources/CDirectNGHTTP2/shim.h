#include <nghttp2/nghttp2.h>

// Added in 1.61 and back-ported by distributions, so the version number cannot tell whether it exists.
extern void nghttp2_option_set_max_continuations(nghttp2_option *, size_t) __attribute__((weak));

static inline void direct_nghttp2_option_set_max_continuations(nghttp2_option *option, size_t count) {
    if (nghttp2_option_set_max_continuations) nghttp2_option_set_max_continuations(option, count);
}
