//! The pointers that C passes to us.
//!
//! Rust code cannot make these types. Each value comes from a caller of an HSA function, who
//! promises that it is null or valid as that function describes.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use crate::attribute::Answer;
use crate::status::{Error, Status};

/// The caller's own pointer, which we only hand back.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserData(usize);

/// A callback of an iteration, which any status but success ends.
pub type Visitor<T> = Option<extern "C" fn(T, UserData) -> Status>;

pub fn required<T>(argument: Option<T>) -> Result<T, Error> {
    argument.ok_or(Error::INVALID_ARGUMENT)
}

pub fn require(condition: bool) -> Status {
    required(condition.then_some(()))
}

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) -> Status {
        self.set_with(|| Ok(value))
    }

    /// Makes the result only if there is a place for it.
    pub fn set_with(self, make: impl FnOnce() -> Result<T, Error>) -> Status {
        require(!self.is_null())?;
        let value = make()?;
        // SAFETY: the caller passed room for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline with a null pointer.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }
}

/// Where an attribute's value goes.
#[repr(transparent)]
pub struct Value(*mut u8);

impl Value {
    pub fn set(self, answer: Answer) -> Status {
        require(!self.0.is_null())?;
        let bytes = answer?;
        // SAFETY: the caller passed room for the attribute that it asked for.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0, bytes.len()) };
        Ok(())
    }
}

/// An array whose length is another argument.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// # Safety
    ///
    /// `len` must be the length that the caller passed for this array.
    pub unsafe fn get(&self, len: u32) -> Result<&[T], Error> {
        if len == 0 {
            return Ok(&[]);
        }
        require(!self.0.is_null())?;
        // SAFETY: the caller passed `len` elements.
        Ok(unsafe { slice::from_raw_parts(self.0, len as usize) })
    }
}

#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<String, Error> {
        require(!self.0.is_null())?;
        // SAFETY: the caller passed a C string.
        Ok(unsafe { CStr::from_ptr(self.0) }
            .to_string_lossy()
            .into_owned())
    }
}
