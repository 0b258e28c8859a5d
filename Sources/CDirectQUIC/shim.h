#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <openssl/err.h>
#include <openssl/rand.h>

// Queues an alert that came in a QUIC frame as if it had come in a TLS record.
static inline void direct_raise_alert(int alert) { ERR_raise(ERR_LIB_SSL, SSL_AD_REASON_OFFSET + alert); }
