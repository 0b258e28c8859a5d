// A model of Darwin's kqueue on epoll, for `make test-portable`. It checks the poller's logic, and not Apple's kernel.
//
// As in kqueue, reading and writing are separate events, and urgent data is not reported. What it does not model stops
// the process, so that the poller cannot come to rely on it unnoticed.
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../Sources/CDirectSystem/kqueue_model.h"

enum { max_descriptors = 1 << 17 };

// By descriptor. A socket is in one queue at a time, and a queue's own entry holds its user event.
static struct {
    uint32_t interest;
    uint64_t read_data, write_data, user_data;
} notes[max_descriptors];

// Always readable, so each time that it is armed in a queue makes one edge there.
static int trigger = -1;
static pthread_mutex_t trigger_lock = PTHREAD_MUTEX_INITIALIZER;

int kqueue(void) {
    pthread_mutex_lock(&trigger_lock);
    if (trigger < 0) trigger = eventfd(1, EFD_CLOEXEC);
    bool has_trigger = trigger >= 0;
    pthread_mutex_unlock(&trigger_lock);
    return has_trigger ? epoll_create1(EPOLL_CLOEXEC) : -1;
}

static int arm(int queue, int operation, int descriptor, uint32_t interest) {
    return epoll_ctl(queue, operation, descriptor, &(struct epoll_event){interest | EPOLLET, {.fd = descriptor}});
}

static int apply(int queue, const struct kevent64_s *change) {
    assert(queue < max_descriptors && change->ident < max_descriptors);
    bool adds = change->flags == (EV_ADD | EV_CLEAR);
    if (change->filter == EVFILT_USER) {
        assert(adds ? change->fflags == 0 : change->flags == 0 && change->fflags == NOTE_TRIGGER);
        // Any change replaces the event's data, a trigger too.
        notes[queue].user_data = change->udata;
        return adds ? arm(queue, EPOLL_CTL_ADD, trigger, 0) : arm(queue, EPOLL_CTL_MOD, trigger, EPOLLIN);
    }
    assert((change->filter == EVFILT_READ || change->filter == EVFILT_WRITE) && (adds || change->flags == EV_DELETE));
    int descriptor = (int)change->ident;
    bool reads = change->filter == EVFILT_READ;
    uint32_t events = reads ? EPOLLIN | EPOLLRDHUP : EPOLLOUT, *interest = &notes[descriptor].interest;
    if (!adds) {
        *interest &= ~events;
        return arm(queue, *interest ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, descriptor, *interest);
    }
    *(reads ? &notes[descriptor].read_data : &notes[descriptor].write_data) = change->udata;
    if (arm(queue, EPOLL_CTL_ADD, descriptor, events) == 0) {
        *interest = events;
        return 0;
    }
    return errno == EEXIST ? arm(queue, EPOLL_CTL_MOD, descriptor, *interest |= events) : -1;
}

// Returns how many of `events` it has filled, of at least one.
static int report(int queue, struct epoll_event ready, struct kevent64_s *events, int room) {
    int descriptor = ready.data.fd, count = 0;
    if (descriptor == trigger) {
        *events = (struct kevent64_s){.filter = EVFILT_USER, .udata = notes[queue].user_data};
        return 1;
    }
    uint32_t interest = notes[descriptor].interest, failed = EPOLLHUP | EPOLLERR;
    if (interest & EPOLLIN && ready.events & (EPOLLIN | EPOLLRDHUP | failed)) {
        uint16_t flags = ready.events & (EPOLLRDHUP | EPOLLHUP) ? EV_EOF : 0;
        events[count++] = (struct kevent64_s){descriptor, EVFILT_READ, flags, .udata = notes[descriptor].read_data};
    }
    if (interest & EPOLLOUT && ready.events & (EPOLLOUT | failed)) {
        if (count == room) return arm(queue, EPOLL_CTL_MOD, descriptor, interest), count;
        uint16_t flags = ready.events & EPOLLHUP ? EV_EOF : 0;
        events[count++] = (struct kevent64_s){descriptor, EVFILT_WRITE, flags, .udata = notes[descriptor].write_data};
    }
    return count;
}

static int wait_for_one(int queue, struct epoll_event *ready, const struct timespec *timeout) {
    int result = (int)syscall(SYS_epoll_pwait2, queue, ready, 1, timeout, NULL, 0);
    if (result >= 0 || errno == EINTR) return result;
    return epoll_wait(queue, ready, 1, (int)(timeout->tv_sec * 1000 + (timeout->tv_nsec + 999999) / 1000000));
}

int kevent64(int queue, const struct kevent64_s *changes, int change_count, struct kevent64_s *events, int room,
             unsigned flags, const struct timespec *timeout) {
    assert(flags == 0 && (room == 0 || (change_count == 0 && timeout)));
    for (int index = 0; index < change_count; index++) {
        if (apply(queue, &changes[index]) != 0) return -1;
    }
    int count = 0;
    while (count < room) {
        struct epoll_event ready;
        int result = count == 0 ? wait_for_one(queue, &ready, timeout) : epoll_wait(queue, &ready, 1, 0);
        if (result <= 0) return count > 0 ? count : result;
        count += report(queue, ready, events + count, room - count);
    }
    return count;
}
