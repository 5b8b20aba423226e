//! The block map: the control flow around a code object's counters, with its source lines.
//!
//! LLVM's IR instrumentation counts only some edges, and the rest follow from them. Where there is
//! no coverage mapping, this map lets a reader work out how often each block ran.

use serde::{Deserialize, Serialize};

/// The section that holds the map, as JSON.
pub const SECTION: &str = "__gpupgo_blocks";

/// What to tell one whose IREE module has no counters.
pub const REMEDY: &str = "give iree-compile `--load=$(gpupgo plugin-path)`, which up to IREE 3.5 \
    is `--iree-hip-pass-plugin-path=`, and no `use=` in GPUPGO_OPTIONS";

/// It rises only for a change that an older reader would misread. Readers skip unknown fields.
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the block map is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the block map has version {0}, so it needs a newer gpupgo")]
    Version(u32),
    #[error("the block map of {0} does not fit its counts")]
    Mismatch(String),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockMap {
    version: u32,
    pub files: Vec<String>,
    pub functions: Vec<Function>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// With `hash`, it names the function's record in a profile.
    pub name: String,
    pub hash: u64,
    pub is_kernel: bool,
    /// The entry comes first.
    pub blocks: Vec<Block>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub successors: Vec<usize>,
    /// The counter that counts this block, if one does.
    pub counter: Option<usize>,
    /// How many instructions of LLVM IR it has, without phis, hints and counting.
    pub instructions: u64,
    pub lines: Vec<Line>,
}

/// The part of a block that came from one line.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// An index into [`BlockMap::files`].
    pub file: usize,
    pub line: u32,
    pub instructions: u64,
}

impl Default for BlockMap {
    fn default() -> Self {
        Self {
            version: VERSION,
            files: Vec::new(),
            functions: Vec::new(),
        }
    }
}

impl BlockMap {
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("plain data can be written")
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_slice::<Versioned>(bytes)?.version {
            VERSION => Ok(serde_json::from_slice(bytes)?),
            other => Err(Error::Version(other)),
        }
    }
}

impl Function {
    /// How often each block ran, given the function's counters.
    ///
    /// As many lanes leave a block as enter it. That fails only if lanes ended inside a call.
    pub fn block_counts(&self, counters: &[u64]) -> Result<Vec<u64>, Error> {
        self.solve(counters)
            .ok_or_else(|| Error::Mismatch(self.name.clone()))
    }

    fn solve(&self, counters: &[u64]) -> Option<Vec<u64>> {
        // For each block, the edges into it and those out of it. Edge 0 is the function's call.
        let mut sides = vec![[Vec::new(), Vec::new()]; self.blocks.len()];
        let mut ends = vec![vec![0]];
        sides.first_mut()?[0].push(0);
        for (from, block) in self.blocks.iter().enumerate() {
            for &to in &block.successors {
                sides[from][1].push(ends.len());
                sides.get_mut(to)?[0].push(ends.len());
                ends.push(vec![from, to]);
            }
            if block.successors.is_empty() {
                sides[from][1].push(ends.len());
                ends.push(vec![from]);
            }
        }
        let mut counts = Vec::new();
        for block in &self.blocks {
            counts.push(match block.counter {
                Some(counter) => Some(*counters.get(counter)?),
                None => None,
            });
        }

        let mut edges = vec![None::<u64>; ends.len()];
        let mut work = Vec::from_iter(0..self.blocks.len());
        while let Some(block) = work.pop() {
            for side in &sides[block] {
                let mut known = side.iter().filter_map(|&edge| edges[edge]);
                let sum = known.try_fold(0, u64::checked_add)?;
                let mut unknown = side.iter().filter(|&&edge| edges[edge].is_none());
                match (counts[block], unknown.next(), unknown.next()) {
                    (None, None, _) => {
                        counts[block] = Some(sum);
                        work.push(block);
                    }
                    (Some(count), Some(&edge), None) => {
                        edges[edge] = Some(count.checked_sub(sum)?);
                        work.extend(&ends[edge]);
                    }
                    _ => {}
                }
            }
        }
        counts.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loop around a choice, as version 1 stores it. It must be read for ever.
    const STORED: &str = r#"{"version":1,"files":["/a.mlir"],"functions":[{"name":"k","hash":18446744073709551615,"is_kernel":true,"blocks":[
        {"successors":[1],"counter":null,"instructions":2,"lines":[{"file":0,"line":7,"instructions":1}]},
        {"successors":[2,3],"counter":null,"instructions":3,"lines":[]},
        {"successors":[4],"counter":1,"instructions":1,"lines":[]},
        {"successors":[4],"counter":0,"instructions":1,"lines":[]},
        {"successors":[1,5],"counter":null,"instructions":2,"lines":[]},
        {"successors":[],"counter":2,"instructions":1,"lines":[]}]}]}"#;

    fn with_counter_on_the_back_edge() -> Function {
        let mut function = BlockMap::parse(STORED.as_bytes())
            .unwrap()
            .functions
            .remove(0);
        function.blocks[3].counter = None;
        function.blocks[4].successors[0] = 6;
        function.blocks.push(Block {
            successors: vec![1],
            counter: Some(0),
            ..Block::default()
        });
        function
    }

    #[test]
    fn a_stored_map_gives_every_block_its_count() {
        let map = BlockMap::parse(STORED.as_bytes()).unwrap();
        assert_eq!(map.to_bytes(), STORED.replace([' ', '\n'], "").as_bytes());
        assert_eq!(
            map.functions[0].block_counts(&[70, 30, 10]).unwrap(),
            [10, 100, 30, 70, 100, 10]
        );
    }

    #[test]
    fn a_count_may_be_a_difference() {
        let counts = with_counter_on_the_back_edge().block_counts(&[90, 30, 10]);
        assert_eq!(counts.unwrap(), [10, 100, 30, 70, 100, 10, 90]);
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for counters in [&[90, 30][..], &[90, 101, 10], &[u64::MAX, 0, 1]] {
            assert!(
                with_counter_on_the_back_edge()
                    .block_counts(counters)
                    .is_err()
            );
        }
        let later = BlockMap::parse(br#"{"version":2}"#).unwrap_err();
        assert!(later.to_string().contains("newer gpupgo"));
    }
}
