//! Asking malloc to give its free memory back.
//!
//! A trim cannot be divided and may take tens of milliseconds, so it runs on a thread that ends with it. The thread
//! is a bare pthread: one that called malloc would be given an arena of its own. It shares only atomics, so a fork
//! can leave no lock held.

mod duty;

use super::output::{BlockedSignals, SavedErrno};
use duty::Duty;
use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{mem, process, ptr, thread};

type Mallctl = unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> c_int;

/// Leaves room for the process's thread-local storage, which glibc takes out of each stack.
const STACK_BYTES: usize = 256 << 10;
/// jemalloc 5's `MALLCTL_ARENAS_ALL`.
const ALL_ARENAS: u32 = 4096;

pub struct Trimmer(Arc<Shared>);

struct Shared {
    mallctl: Option<Mallctl>,
    duty: Duty,
    cpu_ns: AtomicU64,
    trims: AtomicU64,
}

impl Default for Trimmer {
    fn default() -> Self {
        Self::new()
    }
}

impl Trimmer {
    pub fn new() -> Self {
        // SAFETY: jemalloc's `mallctl` has this signature, and a null address becomes `None`. `dlerror` only clears
        // the failure, which the program would otherwise take for its own.
        let mallctl = unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"mallctl".as_ptr());
            libc::dlerror();
            mem::transmute::<*mut c_void, Option<Mallctl>>(address)
        };
        Self(Arc::new(Shared { mallctl, duty: Duty::default(), cpu_ns: 0.into(), trims: 0.into() }))
    }

    /// Starts a trim and returns at once. If no thread can be started, there is no trim.
    pub fn request(&self) {
        let _errno = SavedErrno::save();
        if self.0.duty.request(process::id()) && !self.spawn() {
            self.0.duty.abandon();
        }
    }

    /// Trims on this thread. The caller accounts for the time.
    pub fn trim_now(&self) {
        let _errno = SavedErrno::save();
        self.0.trim();
    }

    /// Waits until no trim is running.
    pub fn quiesce(&self) {
        let _errno = SavedErrno::save();
        while self.0.duty.is_busy(process::id()) {
            thread::sleep(Duration::from_micros(100));
        }
    }

    /// CPU time of the requested trims that have finished.
    pub fn cpu_ns(&self) -> u64 {
        self.0.cpu_ns.load(Ordering::Relaxed)
    }

    pub fn trims(&self) -> u64 {
        self.0.trims.load(Ordering::Relaxed)
    }

    fn spawn(&self) -> bool {
        // The thread inherits this mask, so none of the program's handlers ever runs on it.
        let _blocked = BlockedSignals::all();
        let shared = Arc::as_ptr(&self.0).cast_mut().cast();
        // SAFETY: the attributes are initialised before use. `Drop` waits for the thread, so `shared` outlives it.
        unsafe {
            let (mut attributes, mut thread) = (mem::zeroed(), mem::zeroed());
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
            libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
            let error = libc::pthread_create(&mut thread, &attributes, run, shared);
            libc::pthread_attr_destroy(&mut attributes);
            error == 0
        }
    }
}

impl Drop for Trimmer {
    fn drop(&mut self) {
        self.quiesce();
    }
}

extern "C" fn run(shared: *mut c_void) -> *mut c_void {
    // SAFETY: `Trimmer` keeps its `Shared` alive until `duty` is idle, and setting that is this thread's last use.
    let shared = unsafe { &*shared.cast::<Shared>() };
    // SAFETY: the name is a C string within the limit of 15 characters.
    unsafe { libc::pthread_setname_np(libc::pthread_self(), c"tally-trim".as_ptr()) };
    let mut counted_ns = 0;
    loop {
        shared.trim();
        let now_ns = thread_cpu_ns();
        shared.cpu_ns.fetch_add(now_ns - mem::replace(&mut counted_ns, now_ns), Ordering::Relaxed);
        if !shared.duty.finish_round() {
            return ptr::null_mut();
        }
    }
}

fn thread_cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Shared {
    fn trim(&self) {
        if let Some(mallctl) = self.mallctl {
            purge_jemalloc(mallctl);
        }
        #[cfg(target_env = "gnu")]
        // SAFETY: `malloc_trim` takes glibc's own locks, and is harmless when another malloc is in use.
        unsafe {
            libc::malloc_trim(0)
        };
        self.trims.fetch_add(1, Ordering::Relaxed);
    }
}

fn purge_jemalloc(mallctl: Mallctl) {
    let purge = |arena: u32| {
        let mut name = [0u8; 32];
        write!(&mut name[..], "arena.{arena}.purge").is_ok()
            // SAFETY: `name` ends in NUL, and this control neither reads nor writes a value.
            && unsafe { mallctl(name.as_ptr().cast(), ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), 0) } == 0
    };
    if !purge(ALL_ARENAS) {
        // Before jemalloc 5, the number of arenas stands for all of them.
        let (mut count, mut size) = (0u32, size_of::<u32>());
        // SAFETY: this control writes one `unsigned`, and `size` says that there is room for it.
        if unsafe { mallctl(c"arenas.narenas".as_ptr(), (&raw mut count).cast(), &mut size, ptr::null_mut(), 0) } == 0 {
            purge(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;
    use std::sync::Mutex;

    #[test]
    fn a_request_is_served_and_timed() {
        let trimmer = Trimmer::new();
        trimmer.trim_now();
        assert_eq!((trimmer.trims(), trimmer.cpu_ns()), (1, 0));
        trimmer.request();
        trimmer.quiesce();
        assert_eq!(trimmer.trims(), 2);
        assert!(trimmer.cpu_ns() > 0);
    }

    #[test]
    fn the_last_of_many_requests_is_never_lost() {
        let trimmer = Trimmer::new();
        for _ in 0..20 {
            (0..5).for_each(|_| trimmer.request());
            let before = trimmer.trims();
            trimmer.request();
            trimmer.quiesce();
            assert!(trimmer.trims() > before);
        }
    }

    #[test]
    fn a_thread_that_a_fork_left_behind_is_not_waited_for() {
        let trimmer = Trimmer::new();
        let parent = process::id() + 1;
        assert!(trimmer.0.duty.request(parent) && !trimmer.0.duty.request(parent));
        trimmer.quiesce();
        trimmer.request();
        trimmer.quiesce();
        assert_eq!(trimmer.trims(), 1);
    }

    #[test]
    fn an_older_jemalloc_is_purged_by_its_arena_count() {
        static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());
        unsafe extern "C" fn old(
            name: *const c_char,
            out: *mut c_void,
            _: *mut usize,
            _: *mut c_void,
            _: usize,
        ) -> c_int {
            // SAFETY: `mallctl`'s callers pass a C string.
            let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
            CALLS.lock().unwrap().push(name.to_owned());
            if name == "arenas.narenas" {
                // SAFETY: this control's callers pass room for one `unsigned`.
                unsafe { *out.cast::<u32>() = 8 };
            }
            if name.contains("4096") { libc::ENOENT } else { 0 }
        }
        purge_jemalloc(old);
        assert_eq!(*CALLS.lock().unwrap(), ["arena.4096.purge", "arenas.narenas", "arena.8.purge"]);
    }
}
