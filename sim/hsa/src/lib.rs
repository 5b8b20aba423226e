//! An HSA runtime over simulated GPUs.
