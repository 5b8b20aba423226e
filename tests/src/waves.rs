//! Reads wave data as `docs/contributing/formats.md` describes it, and checks it against a source's comments.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::coverage::evaluate;
use crate::scratch::read_text;

#[derive(Clone, Debug)]
pub struct Branch {
    pub function: String,
    pub wave_size: u64,
    pub is_in_ir: bool,
    pub file: PathBuf,
    pub line: u64,
    pub column: u64,
    /// Waves, lanes and diverged, and then the arms.
    pub figures: Vec<u64>,
}

/// The branches of one file.
#[derive(Clone, Debug)]
pub struct WaveData(pub Vec<Branch>);

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, size: u64) -> &'a [u8] {
        (self.0.split_off(..size as usize)).expect("the file is whole")
    }

    fn word(&mut self) -> u64 {
        u64::from_le_bytes(self.bytes(8).try_into().expect("eight bytes"))
    }

    fn number(&mut self) -> u64 {
        match u64::from(self.bytes(1)[0]) {
            last @ ..0x80 => last,
            low => low - 0x80 + (self.number() << 7),
        }
    }

    fn text(&mut self) -> String {
        let size = self.number();
        String::from_utf8_lossy(self.bytes(size)).into()
    }
}

impl WaveData {
    /// Reads the file beside a raw or merged profile.
    pub fn beside(profile: &Path) -> Self {
        let path = profile.with_added_extension("waves");
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut file = Reader(&bytes);
        assert_eq!((file.bytes(8), file.word()), (&b"\xffwaves\0\0"[..], 3));
        let (size, counters) = (file.word(), file.word());
        let mut description = Reader(file.bytes(size));
        let counts = Reader(file.bytes(8 * counters));
        for _tally in 0..file.word() {
            let (_key, length) = (file.word(), file.word());
            file.bytes(8 * length);
        }
        assert!(file.0.is_empty());
        let mut file = counts;

        let paths = Vec::from_iter((0..description.number()).map(|_| description.text()));
        let mut branches = Vec::new();
        for _ in 0..description.number() {
            let (function, _hash) = (description.text(), description.word());
            let [wave_size, placement] = [(); 2].map(|()| description.number());
            let _first_line = (placement >= 2).then(|| description.number());
            for _ in 0..description.number() {
                let [path, line, column, _kind, arms] = [(); 5].map(|()| description.number());
                branches.push(Branch {
                    function: function.clone(),
                    wave_size,
                    is_in_ir: placement % 2 == 1,
                    file: paths[path as usize].clone().into(),
                    line,
                    column,
                    figures: (0..3 + arms).map(|_| file.word()).collect(),
                });
            }
        }
        assert!(description.0.is_empty() && file.0.is_empty());
        Self(branches)
    }

    /// Asserts what comments such as `// branch 3|2, 70, 0|1` say, and returns how many there are.
    /// `programs/counts/branches.hip` explains them.
    pub fn assert_matches_comments(&self, source: &Path, wave_size: u64) -> usize {
        self.compare(source, wave_size, 0..3)
    }

    /// The same for the lanes alone, which do not depend on where a GPU has them meet.
    pub fn assert_lanes_match_comments(&self, source: &Path, wave_size: u64) -> usize {
        self.compare(source, wave_size, 1..2)
    }

    fn compare(&self, source: &Path, wave_size: u64, compared: Range<usize>) -> usize {
        assert!(self.0.iter().all(|branch| branch.wave_size == wave_size));
        let is_ir = self.0.iter().all(|branch| branch.is_in_ir);
        let mut places = BTreeMap::<_, Vec<u64>>::new();
        for branch in self.0.iter().filter(|branch| branch.file == source) {
            let sums = places.entry((branch.line, branch.column)).or_default();
            sums.resize(branch.figures.len(), 0);
            (sums.iter_mut().zip(&branch.figures)).for_each(|(sum, figure)| *sum += figure);
        }
        let figure = |text: &str| match text.split_once('|') {
            Some((narrow, _)) if wave_size == 32 => evaluate(narrow),
            Some((_, wide)) => evaluate(wide),
            None => evaluate(text),
        };
        let (mut checked, mut wrong) = (0, Vec::new());
        for (line, text) in (1..).zip(read_text(source).lines()) {
            let comments = text
                .split("// branch ")
                .skip(1)
                .flat_map(|it| it.split(';'));
            let figures = comments.map(|comment| Vec::from_iter(comment.split(',').map(figure)));
            let mut expected = Vec::from_iter(figures);
            let found = places.range((line, 0)..(line + 1, 0));
            let mut found = Vec::from_iter(found.map(|(_, figures)| figures.clone()));
            if !is_ir {
                (expected.iter_mut().chain(&mut found))
                    .for_each(|it| *it = it[compared.clone()].into());
            } else if expected.iter().any(|figures| figures.len() > 3) {
                // The optimiser may have swapped the arms.
                (expected.iter_mut().chain(&mut found)).for_each(|it| it[3..].sort_unstable());
            } else {
                continue;
            }
            checked += expected.len();
            if found != expected {
                wrong.push(format!("line {line} has {found:?}, not {expected:?}"));
            }
        }
        assert!(checked > 0, "{} states no branch", source.display());
        assert!(wrong.is_empty(), "wrong wave data:\n{}", wrong.join("\n"));
        checked
    }
}
