#include <zlib.h>

static inline int direct_inflateInit2(z_stream *stream, int window_bits) { return inflateInit2(stream, window_bits); }
