//! Notes what the program loads, and reads its counters before the driver frees them.
//!
//! The driver has no hooks of its own. So `lookup` and `rebind` steer its calls here, however the
//! program finds them.

mod calls;
pub mod lookup;
pub mod rebind;
