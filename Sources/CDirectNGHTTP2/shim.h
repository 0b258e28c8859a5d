#include <nghttp2/nghttp2.h>

// Added in 1.61 and back-ported by distributions, so the version number cannot tell whether it exists.
extern void nghttp2_option_set_max_continuations(nghttp2_option *, size_t) __attribute__((weak));

static inline void direct_nghttp2_option_set_max_continuations(nghttp2_option *option, size_t count) {
    if (nghttp2_option_set_max_continuations) nghttp2_option_set_max_continuations(option, count);
}

// Weak too, since older versions have neither the call nor the limit.
extern void nghttp2_option_set_glitch_rate_limit(nghttp2_option *, uint64_t, uint64_t) __attribute__((weak));

static inline void direct_nghttp2_option_set_glitch_rate_limit(nghttp2_option *option, uint64_t burst, uint64_t rate) {
    if (nghttp2_option_set_glitch_rate_limit) nghttp2_option_set_glitch_rate_limit(option, burst, rate);
}
