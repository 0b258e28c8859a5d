#include <netinet/udp.h>
#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Queues an alert that came in a QUIC frame as if it had come in a TLS record.
static inline void direct_raise_alert(int alert) { ERR_raise(ERR_LIB_SSL, SSL_AD_REASON_OFFSET + alert); }

enum { direct_batch_count = 16, direct_batch_size = 1 << 16 };

// Datagrams of `segment` bytes each, but for the last, which the kernel has joined.
typedef struct {
    size_t size, segment;
} direct_batch;

typedef union {
    char bytes[CMSG_SPACE(sizeof(int))];
    size_t alignment;
} direct_control;

// `buffer` holds direct_batch_count places of direct_batch_size. glibc declares recvmmsg only as a GNU extension.
static inline long direct_receive_batches(int descriptor, void *buffer, direct_batch *batches) {
    struct { struct msghdr header; unsigned size; } messages[direct_batch_count];
    struct iovec places[direct_batch_count];
    direct_control controls[direct_batch_count];
    for (int index = 0; index < direct_batch_count; index++) {
        places[index] = (struct iovec){(char *)buffer + index * direct_batch_size, direct_batch_size};
        messages[index].header = (struct msghdr){
            .msg_iov = &places[index], .msg_iovlen = 1, .msg_control = &controls[index], .msg_controllen = sizeof *controls};
    }
    long count = syscall(SYS_recvmmsg, descriptor, messages, direct_batch_count, 0, NULL);
    for (int index = 0; index < count; index++) {
        struct cmsghdr *control = CMSG_FIRSTHDR(&messages[index].header);
        int segment = 0;
        if (control && control->cmsg_level == IPPROTO_UDP && control->cmsg_type == UDP_GRO)
            memcpy(&segment, CMSG_DATA(control), sizeof segment);
        batches[index] = (direct_batch){messages[index].size, segment > 0 ? (size_t)segment : messages[index].size};
    }
    return count;
}

static inline long direct_send_batch(int descriptor, const void *bytes, size_t size, uint16_t segment) {
    direct_control storage = {0};
    struct iovec place = {(void *)bytes, size};
    struct msghdr message = {
        .msg_iov = &place, .msg_iovlen = 1, .msg_control = &storage, .msg_controllen = CMSG_SPACE(sizeof segment)};
    struct cmsghdr *control = CMSG_FIRSTHDR(&message);
    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof segment), .cmsg_level = IPPROTO_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(CMSG_DATA(control), &segment, sizeof segment);
    return sendmsg(descriptor, &message, 0);
}
