//! The CUDA back end, through the scenarios of `programs/cuda`. Each prints what it must count.

use super::{Case, Kit, Results, expectations, nvidia};
use crate::process::{Invocation, text};
use crate::run::Outcome;
use crate::scratch::file_name;
use crate::tools;

const DRIVER_SCENARIOS: [&str; 12] = [
    "images",
    "unload",
    "reset",
    "release",
    "contexts",
    "devices",
    "exit_handler",
    "write_and_reset",
    "state_is_kept",
    "capture",
    "forks",
    "fault",
];

const CUDART_SCENARIOS: [&str; 11] = [
    "files",
    "reset",
    "reset_at_end",
    "devices",
    "destructor",
    "exit_on_thread",
    "write_and_reset",
    "error_is_kept",
    "capture",
    "forks",
    "fault",
];

/// Enough to show that a way of building or linking reaches the hooks.
const FEW: &[&str] = &["reset"];

/// The ways for a program of the driver API to meet the runtime: a name, a command, and scenarios.
const DRIVER_WAYS: [(&str, &str, &[&str]); 7] = [
    ("linked", "gpupgo run -- driver", &DRIVER_SCENARIOS),
    (
        "looked-up",
        "gpupgo run -- driver-look-up",
        &DRIVER_SCENARIOS,
    ),
    ("runtime-first", "driver-runtime-first", FEW),
    ("runtime-last", "driver-runtime-last", &DRIVER_SCENARIOS),
    ("archive", "driver-archive", FEW),
    ("two-copies", "gpupgo run -- driver-archive", FEW),
    ("in-library", "driver-in-library", FEW),
];

/// Asserts that a scenario counted what it expects and nothing else, and that only a fault was
/// worth a line.
fn check_scenario(outcome: &Outcome, scenario: &str, arch: &str) {
    let expected: u64 = expectations(outcome).iter().sum();
    let counts = outcome.profile(arch).counts("tally").to_vec();
    assert_eq!(counts, [expected], "{}", outcome.output);
    let lines: Vec<_> = outcome.stderr.lines().collect();
    let as_expected = match (scenario, &lines[..]) {
        ("fault", [line]) => line.starts_with("gpupgo: ") && line.contains("CUDA_ERROR_"),
        (_, lines) => scenario != "fault" && lines.is_empty(),
    };
    assert!(as_expected, "{}", outcome.output);
}

fn check_same_output(outcome: &Outcome, without_runtime: &Outcome) {
    assert_eq!(outcome.stdout, without_runtime.stdout, "{}", outcome.output);
}

fn host_compiler() -> Invocation {
    let clang = Invocation::new(tools::llvm("clang++")).args(["-std=c++20", "-s", "-I"]);
    clang.arg(nvidia::toolkit("include"))
}

/// The driver API. It runs on the mock driver too.
pub struct Driver;

impl Driver {
    /// Puts the mock driver in the kit, where the programs find it before any other.
    pub fn install_mock(kit: &Kit) {
        kit.add(&kit.work("libcuda.so"), "libcuda.so.1");
    }

    fn build_modules(kit: &Kit) {
        let module = |ending| kit.path(&format!("module.{ending}"));
        // The mock driver adds to the first cell, which promotion is free to give another meaning.
        Invocation::new(tools::product("gpupgo"))
            .env("GPUPGO_OPTIONS", "no-promote")
            .args(["cc", "--coverage", "--"])
            .arg(tools::llvm("clang++"))
            .args(nvidia::flags(&kit.arch))
            .args(["-O2", "-nocudainc", "--cuda-device-only", "-S", "-o"])
            .args([module("ptx"), tools::program("cuda/module.cu")])
            .succeed();
        nvidia::assemble(&module("ptx"), &kit.arch, &module("cubin"));
        for (ending, mode) in [
            ("fatbin", "none"),
            ("lz4.fatbin", "speed"),
            ("zstd.fatbin", "size"),
        ] {
            let options = ["--compress-all", "--compress-mode", mode];
            nvidia::pack(&module("cubin"), &kit.arch, &options, &module(ending));
        }
    }

    fn build_programs(kit: &Kit) {
        let compile = |source: &str, output, flags: &[&str]| {
            let clang = host_compiler().args(flags).args(["-fPIC", "-o"]);
            clang
                .args([kit.work(output), tools::program(source)])
                .succeed();
        };
        let mock = ["-shared", "-Wl,-soname,libcuda.so.1,-Bsymbolic"];
        compile("cuda/mock_driver.cpp", "libcuda.so", &mock);
        compile("cuda/driver.cpp", "linked.o", &["-c"]);
        compile("cuda/driver.cpp", "look-up.o", &["-c", "-DLOOK_UP"]);

        let (runtime, keep) = ("-lgpupgo_rt", "-Wl,--no-as-needed");
        let archive = text(tools::product("libgpupgo_rt.a"));
        for (output, arguments) in [
            ("driver", &["linked.o", "-lcuda"][..]),
            ("driver-look-up", &["look-up.o"]),
            ("driver-runtime-first", &["linked.o", runtime, "-lcuda"]),
            (
                "driver-runtime-last",
                &["linked.o", "-lcuda", keep, runtime],
            ),
            (
                "driver-archive",
                &["look-up.o", "-Wl,-u,gpupgo_write,--gc-sections", &archive],
            ),
            (
                "libscenarios.so",
                &["look-up.o", "-shared", "-Wl,-z,now", keep, runtime],
            ),
            (
                "driver-in-library",
                &["-lscenarios", "-Wl,-rpath-link,../kit"],
            ),
        ] {
            (host_compiler().args(["-L.", "-L../kit"]).args(arguments))
                .arg("-o")
                .arg(kit.path(output))
                .current_dir(&kit.work(""))
                .succeed();
        }
    }
}

impl Case for Driver {
    fn name(&self) -> String {
        "driver".to_owned()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        Self::build_modules(kit);
        Self::build_programs(kit);
        let without_runtime = ("plain", "driver", &DRIVER_SCENARIOS[..]);
        let mut jobs = Vec::new();
        for (way, command, scenarios) in DRIVER_WAYS.into_iter().chain([without_runtime]) {
            let job = |scenario| format!("driver.{way}.{scenario} {command} {scenario}");
            jobs.extend(scenarios.iter().map(job));
        }
        jobs
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let mut runs = 0;
        for (way, _, scenarios) in DRIVER_WAYS {
            for scenario in scenarios {
                let outcome = |way| results.of(&format!("driver.{way}.{scenario}"));
                check_same_output(&outcome(way), &outcome("plain"));
                check_scenario(&outcome(way), scenario, &kit.arch);
                runs += 1;
            }
        }
        format!("{runs} runs")
    }
}

/// One way to build `cudart.cu`, through `gpupgo cc`.
pub struct Cudart {
    name: &'static str,
    mode: &'static str,
    flags: &'static [&'static str],
    scenarios: &'static [&'static str],
    /// The processor to compile for, if not the GPU's.
    arch: Option<&'static str>,
}

/// The oldest processor of CUDA 13, whose PTX any GPU of that version compiles as it loads.
const OLDEST: &str = "sm_75";
const STATIC: &str = "-lcudart_static";

pub fn cudart_builds() -> [Cudart; 7] {
    let build = |name, mode, flags, scenarios| Cudart {
        name,
        mode,
        flags,
        scenarios,
        arch: None,
    };
    let with_ptx = &[STATIC, "--cuda-include-ptx=all"];
    [
        build("static", "--coverage", &[STATIC], &CUDART_SCENARIOS),
        build("shared", "--generate", &["-lcudart"], &CUDART_SCENARIOS),
        build("rdc", "--coverage", &[STATIC, "-fgpu-rdc"], FEW),
        build(
            "old-driver",
            "--coverage",
            &[STATIC, "--no-offload-new-driver"],
            FEW,
        ),
        build("debug", "--coverage", &["-lcudart", "-O0", "-g"], FEW),
        build(
            "library",
            "--coverage",
            &[STATIC, "-shared", "-fPIC"],
            &["files", "reset"],
        ),
        Cudart {
            arch: Some(OLDEST),
            ..build("ptx", "--coverage", with_ptx, FEW)
        },
    ]
}

pub(super) fn cudart_cases() -> impl Iterator<Item = Box<dyn Case>> {
    cudart_builds().into_iter().map(|case| Box::new(case) as _)
}

impl Cudart {
    pub fn has_coverage(&self) -> bool {
        self.mode == "--coverage"
    }

    pub fn arch<'a>(&self, kit: &'a Kit) -> &'a str {
        self.arch.unwrap_or(&kit.arch)
    }

    fn link(&self, kit: &Kit, launcher: Invocation, output: &str) {
        (launcher.args(nvidia::flags(self.arch(kit))))
            .args(["-O2", "-s", "cudart.cu", "cudart_other.cu", "-L"])
            .arg(nvidia::libraries())
            .args(self.flags)
            .arg("-o")
            .arg(kit.path(output))
            .current_dir(&tools::program("cuda"))
            .succeed();
    }

    /// Only a build that runs every scenario has a plain twin.
    fn has_plain(&self) -> bool {
        self.scenarios == CUDART_SCENARIOS
    }

    /// Asserts that `gpupgo report` puts the outcome's count on the kernel's line.
    pub fn check_report(&self, kit: &Kit, outcome: &Outcome) {
        let report = Invocation::new(tools::product("gpupgo"))
            .arg("report")
            .arg(&outcome.dir)
            .arg("--object")
            .arg(kit.path(&self.name()))
            .succeed();
        assert_reports_tally(&report, outcome);
    }
}

/// Asserts that a report has the source of the kernel, with the count that the outcome expects.
pub fn assert_reports_tally(report: &crate::Output, outcome: &Outcome) {
    let expected = expectations(outcome).iter().sum::<u64>().to_string();
    let line = report
        .stdout
        .lines()
        .find(|line| line.ends_with("// counted"));
    let count = line.and_then(|line| line.split('|').nth(1));
    assert_eq!(count.map(str::trim), Some(&*expected), "{report}");
}

impl Case for Cudart {
    fn name(&self) -> String {
        format!("cudart-{}", self.name)
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        let (name, clang) = (self.name(), tools::llvm("clang++"));
        let cc = Invocation::new(tools::product("gpupgo")).args(["cc", self.mode, "--"]);
        self.link(kit, cc.arg(&clang), &name);
        let mut commands = vec![("ours", name.clone())];
        if self.flags.contains(&"-shared") {
            let opener = [kit.path("opener"), tools::program("cuda/opener.cpp")];
            host_compiler().arg("-o").args(&opener).succeed();
            commands[0].1 = format!("{} {name}", file_name(&opener[0]));
        }
        if self.has_plain() {
            commands.push(("plain", format!("{name}.plain")));
            self.link(kit, Invocation::new(clang), &commands[1].1);
        }
        let mut jobs = Vec::new();
        for (way, command) in commands {
            let job = |scenario| format!("{name}.{way}.{scenario} {command} {scenario}");
            jobs.extend(self.scenarios.iter().map(job));
        }
        jobs
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        for scenario in self.scenarios {
            let outcome = |way| results.of(&format!("{}.{way}.{scenario}", self.name()));
            if self.has_plain() {
                check_same_output(&outcome("ours"), &outcome("plain"));
            }
            check_scenario(&outcome("ours"), scenario, self.arch(kit));
            if self.has_coverage() && *scenario == "reset" {
                self.check_report(kit, &outcome("ours"));
            }
        }
        format!("{} runs", self.scenarios.len())
    }
}
