//! A workload in the GPU's memory, ready to launch.

use anyhow::Result;

use crate::gpu::{Buffer, Function, Gpu};
use crate::workload::{Argument, Shape, Workload};

/// What a result holds where no thread has written.
pub const POISON: u8 = 0xff;

pub struct Launch<'a> {
    pub gpu: &'a Gpu,
    pub shape: Shape,
    pub burst: u32,
    pub result: Buffer<'a>,
    initial_byte: u8,
    arguments: Vec<u64>,
    _inputs: Vec<Buffer<'a>>,
}

impl<'a> Launch<'a> {
    pub fn new(gpu: &'a Gpu, workload: &Workload) -> Result<Self> {
        let result = gpu.allocate(workload.result_words as usize * 4)?;
        let (mut arguments, mut inputs) = (vec![result.address], Vec::new());
        for argument in &workload.arguments {
            arguments.push(match argument {
                Argument::Integer(value) => (*value).into(),
                Argument::Float(value) => value.to_bits().into(),
                Argument::Buffer(bytes) => inputs.push_mut(gpu.upload(bytes)?).address,
            });
        }
        Ok(Self {
            gpu,
            shape: workload.shape,
            burst: workload.burst,
            result,
            initial_byte: if workload.accumulates { 0 } else { POISON },
            arguments,
            _inputs: inputs,
        })
    }

    pub fn clear_result(&self) -> Result<()> {
        self.result.fill(self.initial_byte)
    }

    pub fn start(&self, function: Function) -> Result<()> {
        self.gpu.launch(function, self.shape, &self.arguments)
    }
}
