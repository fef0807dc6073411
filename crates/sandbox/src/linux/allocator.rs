//! Keeps glibc from holding on to memory that a run has freed.

/// Each launch starts threads, and left alone each would get a heap of its own to fragment.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub(crate) fn fit_to(workers: usize) {
    let heaps = i32::try_from(workers.div_ceil(2)).unwrap_or(i32::MAX);
    for (setting, value) in
        [(libc::M_ARENA_MAX, heaps), (libc::M_MMAP_THRESHOLD, 512 << 10), (libc::M_TRIM_THRESHOLD, 2 << 20)]
    {
        // SAFETY: it takes only numbers, and locks the heap while it sets them.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn fit_to(_workers: usize) {}
