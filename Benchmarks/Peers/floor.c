// The floor: the least that a service call can cost on HTTP/1.1. It formats the request, encrypts, sends, receives,
// decrypts, finds the body and inflates it. It has no pool, timeout or parser, and is no client to use.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <isa-l/igzip_lib.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>

#include "arguments.h"

typedef struct {
    int socket, size;
    SSL *tls;
    BIO *input, *output;
    char response[8192];
} Connection;

static long upload_size, expected_size, total, started, finished;
static char authority[256];
static const char *path;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "The floor could not %s.\n", what);
    exit(1);
}

static void start(Connection *connection) {
    if (started == total) return;
    long call = started++;
    char request[4096];
    int size = snprintf(
        request, sizeof request,
        "%s %s?customer=%ld&limit=25&sort=created HTTP/1.1\r\nHost: %s\r\nUser-Agent: floor\r\nAccept-Encoding: gzip\r\n"
        "Accept: application/json\r\nAuthorization: Bearer 6f1c0b7e52d94a38b1e07c5d9a2f4e86\r\nX-Request-Id: req-%ld\r\n"
        "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-%lx-01\r\n",
        upload_size ? "POST" : "GET", path, call, authority, call, call | 1UL << 63);
    require(size + upload_size + 128 < (long)sizeof request, "fit the request");
    size += upload_size
        ? sprintf(request + size, "Content-Type: application/json\r\nContent-Length: %ld\r\n\r\n", upload_size)
        : sprintf(request + size, "Accept-Language: en-GB\r\n\r\n");
    memset(request + size, 'x', upload_size);
    require(SSL_write(connection->tls, request, size + upload_size) > 0, "encrypt");
    size = BIO_read(connection->output, request, sizeof request);
    require(send(connection->socket, request, size, 0) == size, "send");
}

static long inflated_size(char *coded, int size) {
    static struct inflate_state state;
    static unsigned char body[8192];
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
    state.next_in = (unsigned char *)coded, state.avail_in = size;
    state.next_out = body, state.avail_out = sizeof body;
    require(isal_inflate_stateless(&state) == 0, "inflate");
    return state.total_out;
}

static void receive(Connection *connection) {
    char received[8192], *response = connection->response;
    int size = recv(connection->socket, received, sizeof received, 0);
    require(size > 0, "receive");
    BIO_write(connection->input, received, size);
    while (BIO_pending(connection->input)) {
        size = SSL_read(connection->tls, response + connection->size, sizeof connection->response - connection->size);
        if (size <= 0) break;
        connection->size += size;
    }
    char *end = memmem(response, connection->size, "\r\n\r\n", 4);
    char *length = end ? memmem(response, end - response, "Content-Length:", 15) : NULL;
    if (!length || end + 4 + (size = atoi(length + 15)) > response + connection->size) return;
    require(response[9] == '2' && (upload_size ? size : inflated_size(end + 4, size)) == expected_size, "get the body");
    connection->size = 0;
    finished++;
    start(connection);
}

static void open_connection(Connection *connection, SSL_CTX *context, const char *name, int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    connection->socket = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(connection->socket, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    SSL *tls = connection->tls = SSL_new(context);
    require(SSL_set_fd(tls, connection->socket) && SSL_set1_host(tls, name) && SSL_connect(tls) == 1, "verify");
    connection->input = BIO_new(BIO_s_mem()), connection->output = BIO_new(BIO_s_mem());
    SSL_set_bio(tls, connection->input, connection->output);
}

int main(int count, char **words) {
    (void)count;
    arguments = words;
    upload_size = number("upload"), expected_size = number("size"), total = number("requests");
    char name[200];
    int port, path_start = 0;
    require(sscanf(text("url"), "https://%199[^:]:%d%n", name, &port, &path_start) == 2, "read the URL");
    snprintf(authority, sizeof authority, "%s:%d", name, port);
    path = text("url") + path_start;

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    require(SSL_CTX_load_verify_locations(context, text("ca"), NULL), "load the root");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    int poller = epoll_create1(0);
    for (long index = 0; index < number("concurrency"); index++) {
        Connection *connection = calloc(1, sizeof *connection);
        open_connection(connection, context, name, port);
        epoll_ctl(poller, EPOLL_CTL_ADD, connection->socket, &(struct epoll_event){EPOLLIN, {connection}});
        start(connection);
    }
    while (finished < total) {
        struct epoll_event events[64];
        int ready = epoll_wait(poller, events, 64, -1);
        for (int index = 0; index < ready; index++) receive(events[index].data.ptr);
    }
    return 0;
}
