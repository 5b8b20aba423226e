//! What an instruction is lowered to: a function of one wave and the machine around it.

use crate::stop::Stop;
use crate::storage::{Global, Lds, WaveSync};
use crate::wave::{Wave, lanes};
use crate::workbench::Workbench;
use crate::{Stats, Tracer};

/// What the waves of the running workgroup share.
pub struct Machine<'a> {
    pub global: Global<'a>,
    pub lds: Lds,
    /// Only a cooperative launch has it.
    pub wave_sync: Option<WaveSync>,
    pub stats: Stats,
    pub tracer: Option<Tracer<'a>>,
    pub workbench: Box<Workbench>,
}

pub type Outcome = Result<(), Stop>;
pub type Action = Box<dyn Fn(&mut Wave, &mut Machine) -> Outcome + Send + Sync>;

pub fn action(run: impl Fn(&mut Wave, &mut Machine) -> Outcome + Send + Sync + 'static) -> Action {
    Box::new(run)
}

/// Visits the `active` lanes until one faults, and blames that one.
#[inline(always)]
pub fn for_each_lane(active: u64, mut visit: impl FnMut(usize) -> Outcome) -> Outcome {
    for lane in lanes(active) {
        if let Err(stop) = visit(lane) {
            return Err(stop.in_lane(lane));
        }
    }
    Ok(())
}

/// An action that changes only registers, and cannot fail.
pub fn register_action(run: impl Fn(&mut Wave) + Send + Sync + 'static) -> Action {
    action(move |wave, _| {
        run(wave);
        Ok(())
    })
}

/// An action with loops over lanes. `execute` must be `#[inline(always)]`, so that it is compiled for each kind of host.
pub trait LaneAction: Send + Sync + Sized + 'static {
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome;

    fn into_action(self) -> Action {
        // A closure inherits the features of the function in which it is written.
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn wide(this: impl LaneAction) -> Action {
            Box::new(move |wave, machine| this.execute(wave, machine))
        }
        #[cfg(target_arch = "x86_64")]
        if host_has_wide_vectors() {
            // SAFETY: the host has the features that `wide` enables.
            return unsafe { wide(self) };
        }
        Box::new(move |wave, machine| self.execute(wave, machine))
    }
}

#[cfg(target_arch = "x86_64")]
pub fn host_has_wide_vectors() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
}
