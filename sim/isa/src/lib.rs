//! A wave-level interpreter of AMDGPU code.
