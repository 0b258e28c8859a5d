#include <zlib.h>

static inline int direct_inflateInit2(z_stream *stream, int window_bits) { return inflateInit2(stream, window_bits); }
static inline int direct_deflateInit2(z_stream *stream, int window_bits) {
    return deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits, 6, Z_DEFAULT_STRATEGY);
}
