// The libcurl peer: the multi-socket interface on epoll, with verification on, collecting each body as `send` does.
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

typedef struct {
    char *body;
    size_t size;
} Transfer;

static char **arguments;
static int poller;
static long timeout_ms = -1;
static size_t expected_size;

static const char *text(const char *name) {
    size_t length = strlen(name);
    for (char **word = arguments; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=') return *word + length + 1;
    return "";
}

static long number(const char *name) { return atol(text(name)); }

static size_t collect(char *bytes, size_t one, size_t count, void *context) {
    Transfer *transfer = context;
    if (transfer->size + one * count > expected_size) return 0;
    if (!transfer->body) transfer->body = malloc(expected_size);
    memcpy(transfer->body + transfer->size, bytes, count);
    transfer->size += count;
    return count;
}

static int watch(CURL *easy, curl_socket_t socket, int what, void *context, void *socket_context) {
    (void)easy, (void)context, (void)socket_context;
    struct epoll_event event = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0), .data.fd = socket};
    if (what == CURL_POLL_REMOVE) epoll_ctl(poller, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event)) epoll_ctl(poller, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context) {
    (void)multi, (void)context;
    timeout_ms = milliseconds;
    return 0;
}

static CURL *make_handle(void) {
    CURL *easy = curl_easy_init();
    Transfer *transfer = calloc(1, sizeof *transfer);
    long is_http2 = !strcmp(text("protocol"), "h2");
    curl_easy_setopt(easy, CURLOPT_URL, text("url"));
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, curl_slist_append(NULL, "::127.0.0.1:"));
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_CAINFO, text("ca"));
    // Without a folder of roots, libcurl keeps the loaded file for later connections.
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, is_http2 ? (long)CURL_HTTP_VERSION_2TLS : (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, is_http2);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    if (number("gzip")) curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (*text("handshake")) curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    if (!strcmp(text("handshake"), "full")) curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    if (number("upload")) {
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, "PUT");
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, curl_slist_append(NULL, "Expect:"));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, number("upload"));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, calloc(1, number("upload")));
    }
    return easy;
}

static void turn(CURLM *multi) {
    struct epoll_event events[256];
    int running, count = 0;
    if (timeout_ms != 0) count = epoll_wait(poller, events, 256, (int)timeout_ms);
    if (count <= 0) {
        timeout_ms = -1;
        curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    for (int index = 0; index < count; index++) {
        int ready = (events[index].events & EPOLLOUT ? CURL_CSELECT_OUT : 0) | (events[index].events & ~EPOLLOUT ? CURL_CSELECT_IN : 0);
        curl_multi_socket_action(multi, events[index].data.fd, ready, &running);
    }
}

int main(int count, char **words) {
    (void)count;
    arguments = words;
    expected_size = number("size");
    poller = epoll_create1(0);
    CURLM *multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    long total = number("requests"), started = 0, finished = 0;
    for (; started < number("concurrency"); started++) curl_multi_add_handle(multi, make_handle());

    while (finished < total) {
        turn(multi);
        int queued;
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &queued)); finished++) {
            CURL *easy = message->easy_handle;
            Transfer *transfer;
            long status;
            curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
            curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
            if (message->data.result || status / 100 != 2 || transfer->size != expected_size) {
                fprintf(stderr, "%s, status %ld, %zu bytes\n", curl_easy_strerror(message->data.result), status, transfer->size);
                return 1;
            }
            free(transfer->body);
            *transfer = (Transfer){0};
            curl_multi_remove_handle(multi, easy);
            if (started++ < total) curl_multi_add_handle(multi, easy);
        }
    }
    puts(curl_version());
    return 0;
}
