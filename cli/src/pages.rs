//! Clearing the allocator's huge pages can take a short run as long as all its work.

#[cfg(target_os = "linux")]
use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

/// While it lives, Linux gives the process no huge pages.
pub struct SmallPages;

impl SmallPages {
    /// `None` if there are no huge pages to turn off.
    pub fn begin() -> Option<SmallPages> {
        #[cfg(target_os = "linux")]
        if transparent_huge_pages_are_disabled() == Ok(false) {
            return disable_transparent_huge_pages(true).ok().map(|()| SmallPages);
        }
        None
    }
}

#[cfg(target_os = "linux")]
impl Drop for SmallPages {
    fn drop(&mut self) {
        _ = disable_transparent_huge_pages(false);
    }
}
