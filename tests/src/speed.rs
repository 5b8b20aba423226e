//! Reads what a report says of kernels, idle lanes and memory, and checks it for `programs/speed/slow.hip`.

use std::path::Path;

use serde_json::Value;

use crate::process::Invocation;
use crate::scratch::read_text;
use crate::tools;

pub const SLOW: &str = "speed/slow.hip";

/// Those of most launches of that program.
pub const LANES: u64 = 512;

/// The JSON report of the device's profiles in a directory.
pub struct Speed(pub Value);

/// The line of [`SLOW`] that ends in this comment.
pub fn line_of(comment: &str) -> u64 {
    let ending = format!("// {comment}");
    let index = (read_text(&tools::program(SLOW)).lines()).position(|it| it.ends_with(&ending));
    index.unwrap_or_else(|| panic!("no line has {ending}")) as u64 + 1
}

pub fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is no count"))
}

impl Speed {
    pub fn of(profiles: &Path, program: &Path) -> Self {
        let report = Invocation::new(tools::product("gpupgo"))
            .arg("report")
            .arg(profiles);
        let report = report
            .args(["--format", "json", "--side", "device", "--object"])
            .arg(program);
        Self(serde_json::from_str(&report.succeed().stdout).expect("the report is JSON"))
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().expect("the report has the list")
    }

    pub fn kernel(&self, symbol: &str) -> &Value {
        let found = self
            .list("kernels")
            .iter()
            .find(|it| it["symbol"] == symbol);
        found.unwrap_or_else(|| panic!("no {symbol} in {}", self.0["kernels"]))
    }

    pub fn cost_of_line(&self, kernel: &str, comment: &str) -> u64 {
        let (lines, line) = (self.kernel(kernel)["lines"].as_array(), line_of(comment));
        let own = lines.into_iter().flatten().filter(|it| it["line"] == line);
        own.map(|it| number(&it["cost"])).sum()
    }

    pub fn assert_launches_of_slow(&self) {
        for (symbol, launches, lanes) in [
            ("selects", 3, 3 * LANES),
            ("one_lane", 1, LANES),
            ("calls_once", 1, LANES),
            ("ends_early", 2, 2 * (2 * 3 * 2) * (5 * 3 * 7)),
            ("never", 0, 0),
        ] {
            let found = ["launches", "lanes"].map(|key| number(&self.kernel(symbol)[key]));
            assert_eq!(found, [launches, lanes], "{symbol}");
        }
    }

    /// Only these accesses take more than they need.
    pub fn assert_memory_of_slow(&self, wave_size: u64, segment_bytes: u64) {
        let (waves, segments) = (LANES / wave_size, LANES * 4 / segment_bytes);
        let mut expected = [
            ("strides", "global", "load", [waves, LANES, LANES, segments]),
            (
                "conflicts",
                "shared",
                "store",
                [waves, LANES, LANES, LANES / 32],
            ),
            (
                "fills",
                "scratch",
                "store",
                [4 * waves, 4 * LANES, 4 * segments, 0],
            ),
            ("picks", "scratch", "load", [waves, LANES, segments, 0]),
        ]
        .map(|(comment, space, access, figures)| (line_of(comment), space, access, figures));
        let excess = |it: &Value| number(&it["transactions"]) - number(&it["ideal"]);
        let all = self.list("memory");
        assert!(all.is_sorted_by(|a, b| excess(a) >= excess(b)));
        // The odd lanes of `calls_once` store, and `ends_early` has waves that start anywhere.
        let is_meant =
            |it: &&Value| it["function"] != "calls_once" && it["function"] != "ends_early";
        let wasteful = all.iter().filter(is_meant).filter(|it| excess(it) > 0);
        let mut found = Vec::from_iter(wasteful.map(|it| {
            let [space, access] =
                ["space", "access"].map(|key| it[key].as_str().unwrap_or_default());
            let figures = ["waves", "lanes", "transactions", "ideal"].map(|key| number(&it[key]));
            (number(&it["line"]), space, access, figures)
        }));
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected);
    }
}
