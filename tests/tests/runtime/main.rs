//! The runtime, under the real HIP runtime. Most tests give words to `runtime/script.cpp`.

mod api;
mod bad_input;
mod endings;
mod files;
mod formats;
mod host;
mod laziness;
mod loading;
mod mcdc;
mod nothing_measured;
mod programs;
mod rocr;
mod sharing;
mod sudden;
mod waves;
