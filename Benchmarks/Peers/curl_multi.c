// The libcurl peer: the multi-socket interface on epoll, with verification on, collecting each body as `send` does.
#include <curl/curl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>

#include "arguments.h"

typedef struct {
    char *body;
    size_t size;
    struct curl_slist *headers;
} Transfer;

static int poller;
static long timeout_ms = -1;
static size_t expected_size;
static const char *endpoint;
static long upload_size;
static int is_service;

static size_t collect(char *bytes, size_t one, size_t count, void *context) {
    Transfer *transfer = context;
    if (transfer->size + one * count > expected_size) return 0;
    if (!transfer->body) transfer->body = malloc(expected_size);
    memcpy(transfer->body + transfer->size, bytes, count);
    transfer->size += count;
    return count;
}

static int watch(CURL *easy, curl_socket_t socket, int what, void *multi, void *is_watched) {
    (void)easy;
    struct epoll_event event = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0), .data.fd = socket};
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(poller, EPOLL_CTL_DEL, socket, NULL);
    } else if (is_watched) {
        epoll_ctl(poller, EPOLL_CTL_MOD, socket, &event);
    } else {
        epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
        curl_multi_assign(multi, socket, &poller);
    }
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
    curl_easy_setopt(easy, CURLOPT_URL, endpoint);
    curl_easy_setopt(easy, CURLOPT_RESOLVE, curl_slist_append(NULL, text("resolve")));
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_CAINFO, text("ca"));
    // Without a folder of roots, libcurl keeps the loaded file for later connections.
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, is_http2 ? (long)CURL_HTTP_VERSION_2TLS : (long)CURL_HTTP_VERSION_1_1);
    long is_http3 = !strcmp(text("protocol"), "h3");
    if (is_http3) curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_3ONLY);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, is_http2 | is_http3);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    if (number("gzip")) curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (*text("handshake")) curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    if (!strcmp(text("handshake"), "full")) curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    if (upload_size) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, upload_size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, calloc(1, upload_size));
    }
    if (is_service) {
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "libcurl/" LIBCURL_VERSION);
        curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
        curl_easy_setopt(easy, CURLOPT_TIMEOUT, 30L);
    } else if (upload_size) {
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, "PUT");
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, curl_slist_append(NULL, "Expect:"));
    }
    return easy;
}

// Only what changes from call to call is set again.
static void prepare_service_call(CURL *easy, long call) {
    char line[256];
    snprintf(line, sizeof line, "%s?customer=%ld&limit=25&sort=created", endpoint, call);
    curl_easy_setopt(easy, CURLOPT_URL, line);

    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");
    headers = curl_slist_append(headers, "Authorization: Bearer 6f1c0b7e52d94a38b1e07c5d9a2f4e86");
    snprintf(line, sizeof line, "X-Request-Id: req-%ld", call);
    headers = curl_slist_append(headers, line);
    headers = curl_slist_append(headers, upload_size ? "Content-Type: application/json" : "Accept-Language: en-GB");
    snprintf(line, sizeof line, "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-%lx-01", call | 1UL << 63);
    headers = curl_slist_append(headers, line);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);

    Transfer *transfer;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    transfer->headers = headers;
}

static void start(CURLM *multi, CURL *easy, long call) {
    if (is_service) prepare_service_call(easy, call);
    curl_multi_add_handle(multi, easy);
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

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// With a rate there is one call at a time. This prints the microseconds that the last took, and waits for the next.
static void pace(long rate, long call) {
    static long first, began;
    if (call) printf("%ld\n", (nanoseconds() - began) / 1000);
    else first = nanoseconds();
    long due = first + call * 1000000000L / rate;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
    began = nanoseconds();
}

int main(int count, char **words) {
    (void)count;
    arguments = words;
    expected_size = number("size");
    endpoint = text("url");
    upload_size = number("upload");
    is_service = !strcmp(text("mode"), "service");
    poller = epoll_create1(0);
    CURLM *multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    long total = number("requests"), rate = number("rate"), started = 0, finished = 0;
    if (rate) pace(rate, 0);
    for (; started < number("concurrency"); started++) start(multi, make_handle(), started);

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
            curl_multi_remove_handle(multi, easy);
            free(transfer->body);
            curl_slist_free_all(transfer->headers);
            *transfer = (Transfer){0};
            if (rate) pace(rate, started);
            if (started < total) start(multi, easy, started++);
        }
    }
    if (!total) puts(curl_version());
    return 0;
}
