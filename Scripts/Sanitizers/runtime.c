// What sanitize.sh links into every sanitized program: the sanitizers' options, and what they need told.
#include <stdint.h>

// The usual exit codes, 1 and 23, are among those that dhttp's tests expect.
#define OPTIONS "exitcode=166:print_suppressions=0:log_path='" REPORTS "/report'"

const char *__asan_default_options(void) { return "detect_leaks=1:" OPTIONS; }
const char *__tsan_default_options(void) { return OPTIONS; }

const char *__lsan_default_suppressions(void) {
    return
        // Foundation's Data(contentsOf:) leaks its buffer when the file is empty. Only tests call it.
        "leak:readBytesFromFile\n"
        // Linux's Foundation never frees a Timer. Only the adapter's part for Apple's systems makes any.
        "leak:10Foundation5TimerC\n"
        // An object points to its side table for weak references in a packed form that LeakSanitizer cannot follow.
        // An object that does leak is still reported.
        "leak:formWeakReference\n"
        // Foundation's URLSession leaks a few bytes inside libcurl, which this package never calls itself.
        "leak:libcurl.so\n";
}

// When a continuation is resumed before its task has suspended, the runtime orders the two with an atomic that
// ThreadSanitizer cannot see. Only the continuation's own bookkeeping is exempt, not the code that it calls.
const char *__tsan_default_suppressions(void) {
    return "race_top:withUnsafeContinuation\n"
        // UnsafeContinuation.resume, mangled. It reads the task's frame, which the task may then reuse for anything.
        "race_top:sScc6resume\n";
}

// ThreadSanitizer sees the fast path of Swift's Mutex, which is inlined. Under contention the kernel hands the lock
// over inside the runtime, where it sees nothing, and all that the lock guards would look like a race. The linker
// routes the slow paths through here, so that no suppression is needed.
__attribute__((weak)) void __tsan_acquire(void *address);
__attribute__((weak)) void __tsan_release(void *address);

#define SWIFT __attribute__((swiftcall))
#define SELF void *mutex __attribute__((swift_context))
#define LOCK_SLOW(prefix) prefix##$s15Synchronization12_MutexHandleV9_lockSlowyys6UInt32VF
#define TRY_LOCK_SLOW(prefix) prefix##$s15Synchronization12_MutexHandleV12_tryLockSlowSbyF
#define UNLOCK_SLOW(prefix) prefix##$s15Synchronization12_MutexHandleV11_unlockSlowyyF

SWIFT void LOCK_SLOW(__real_)(uint32_t thread, SELF);
SWIFT _Bool TRY_LOCK_SLOW(__real_)(SELF);
SWIFT void UNLOCK_SLOW(__real_)(SELF);

SWIFT void LOCK_SLOW(__wrap_)(uint32_t thread, SELF) {
    LOCK_SLOW(__real_)(thread, mutex);
    if (__tsan_acquire) __tsan_acquire(mutex);
}

SWIFT _Bool TRY_LOCK_SLOW(__wrap_)(SELF) {
    _Bool is_locked = TRY_LOCK_SLOW(__real_)(mutex);
    if (is_locked && __tsan_acquire) __tsan_acquire(mutex);
    return is_locked;
}

SWIFT void UNLOCK_SLOW(__wrap_)(SELF) {
    if (__tsan_release) __tsan_release(mutex);
    UNLOCK_SLOW(__real_)(mutex);
}
