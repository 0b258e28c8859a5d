// Hides the calls that 3.0 deprecated, so that using one fails to compile. What later versions deprecate stays
// declared, without a warning, so that a new OpenSSL breaks nobody's build.
#define OPENSSL_API_COMPAT 30000
#define OPENSSL_NO_DEPRECATED

#include <openssl/ct.h>
#include <openssl/err.h>
#include <openssl/ocsp.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// OpenSSL 4 hides this struct, which changes how Swift spells a pointer to it. Times and integers are the same struct.
typedef const ASN1_STRING *direct_ASN1_STRING_pointer;
typedef ASN1_STRING *direct_ASN1_STRING_mutable_pointer;

static const int direct_ERR_R_UNSUPPORTED = ERR_R_UNSUPPORTED;
static const uint64_t direct_SSL_OP_NO_COMPRESSION = SSL_OP_NO_COMPRESSION;
static const uint64_t direct_SSL_OP_LEGACY_SERVER_CONNECT = SSL_OP_LEGACY_SERVER_CONNECT;
static const uint64_t direct_SSL_OP_NO_RENEGOTIATION = SSL_OP_NO_RENEGOTIATION;
static const uint64_t direct_SSL_OP_ENABLE_MIDDLEBOX_COMPAT = SSL_OP_ENABLE_MIDDLEBOX_COMPAT;

static inline void direct_OPENSSL_free(void *pointer) { OPENSSL_free(pointer); }
static inline long direct_ASN1_INTEGER_get(const void *integer) { return ASN1_INTEGER_get(integer); }
static inline void direct_BIO_set_retry_read(BIO *bio) { BIO_set_retry_read(bio); }
static inline long direct_BIO_get_mem_data(BIO *bio, char **data) { return BIO_get_mem_data(bio, data); }
static inline long direct_SSL_CTX_set_mode(SSL_CTX *context, long mode) { return SSL_CTX_set_mode(context, mode); }
static inline long direct_SSL_CTX_set_session_cache_mode(SSL_CTX *context, long mode) {
    return SSL_CTX_set_session_cache_mode(context, mode);
}
static inline long direct_SSL_CTX_set1_sigalgs_list(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_sigalgs_list(context, list);
}
static inline long direct_SSL_set_min_proto_version(SSL *ssl, int version) { return SSL_set_min_proto_version(ssl, version); }
static inline long direct_SSL_set_max_proto_version(SSL *ssl, int version) { return SSL_set_max_proto_version(ssl, version); }
static inline long direct_SSL_set_tlsext_host_name(SSL *ssl, const char *name) { return SSL_set_tlsext_host_name(ssl, name); }
static inline long direct_SSL_set_tlsext_status_type(SSL *ssl, int type) { return SSL_set_tlsext_status_type(ssl, type); }
static inline long direct_SSL_get_tlsext_status_ocsp_resp(SSL *ssl, const unsigned char **response) {
    return SSL_get_tlsext_status_ocsp_resp(ssl, response);
}
static inline long direct_SSL_add1_chain_cert(SSL *ssl, X509 *certificate) { return SSL_add1_chain_cert(ssl, certificate); }
static inline long direct_SSL_set1_groups_list(SSL *ssl, const char *list) { return SSL_set1_groups_list(ssl, list); }
static inline const char *direct_SSL_group_name(SSL *ssl) { return SSL_group_to_name(ssl, SSL_get_negotiated_group(ssl)); }
static inline void direct_SSL_set_msg_callback_arg(SSL *ssl, void *argument) { SSL_set_msg_callback_arg(ssl, argument); }
static inline int direct_SSL_get_ex_new_index(void) { return SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL); }

#ifdef SSL_OP_ECH_GREASE
#include <openssl/ech.h>
static const uint64_t direct_SSL_OP_ECH_GREASE = SSL_OP_ECH_GREASE;
#endif
