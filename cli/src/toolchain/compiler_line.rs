//! Reading a compiler's command line: whether it links, and which GPUs it compiles for.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use gpupgo_format::names::name_ref;

use crate::side::Architecture;

/// Options after which the driver makes no host executable or shared library.
const NO_LINK: &[&str] = &[
    "-c",
    "--compile",
    "-S",
    "--assemble",
    "-E",
    "--preprocess",
    "-M",
    "-MM",
    "-fsyntax-only",
    "--precompile",
    "--analyze",
    "-emit-ast",
    "--genco",
    "--cuda-device-only",
    "--offload-device-only",
    "--emit-static-lib",
];

/// The `-f` options of ours that a line can switch off, with `-fno-`.
const SWITCHES: &[&str] = &[
    "coverage-mapping",
    "profile-generate",
    "profile-instr-generate",
    "profile-instr-use",
    "profile-use",
];

/// Endings by which the driver takes a file for a header, and only precompiles it.
const HEADERS: &[&str] = &[".H", ".h", ".hh", ".hpp", ".hxx"];

/// How options start that the front end takes as they are, and that a driver may keep from a GPU's.
const FRONT_END: &[&str] = &[
    "-fcoverage-compilation-dir=",
    "-fcoverage-mcdc",
    "-fcoverage-prefix-map=",
    "-fprofile-list=",
];

/// How options start with which even a line that only compiles has the linker generate a GPU's code.
const DEVICE_LINK: &[&str] = &["--offload-new-driver", "-foffload-lto"];

/// Options whose value is the next word, which is therefore neither an option nor an input.
const SEPARATE_VALUE: &[&str] = &[
    "-o",
    "-B",
    "-D",
    "-I",
    "-L",
    "-U",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-idirafter",
    "-imacros",
    "-include",
    "-include-pch",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-mllvm",
    "-target",
    "--config",
    "--param",
    "--serialize-diagnostics",
    "--sysroot",
];

const OUTPUTS: &[&str] = &["-o", "-MF", "-MJ", "-MQ", "-MT"];

/// Response files may name each other in a circle.
const DEEPEST_RESPONSE_FILE: u32 = 16;

/// Clang compiles a source for the host, and again for the GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Half {
    Host,
    Device,
}

#[derive(Debug, Default)]
pub struct CompilerLine {
    stops_early: bool,
    inputs: Vec<String>,
    /// How many of them are headers.
    headers: usize,
    /// Each of [`SWITCHES`] that it turns off, and for whom.
    switched_off: BTreeSet<(String, Half)>,
    /// With response files expanded.
    words: Vec<String>,
    /// Whether it joins objects into one, with `-r`.
    pub links_partly: bool,
    /// Whether the linker generates its GPU code, whether or not it makes a program.
    pub links_device: bool,
    /// Its options about counting that the driver may not pass on.
    pub front_end_options: Vec<String>,
    /// A target of the line's for which the compiler runs no passes.
    pub uncounted_target: Option<String>,
    /// The architectures that the line names.
    pub architectures: BTreeSet<Architecture>,
}

impl CompilerLine {
    pub fn read(arguments: &[OsString]) -> Self {
        let mut line = Self::default();
        for argument in arguments {
            expand(argument.to_string_lossy().into_owned(), 0, &mut line.words);
        }

        let all = std::mem::take(&mut line.words);
        let (mut words, mut language) = (all.iter().map(String::as_str), "none");
        while let Some(word) = words.next() {
            line.switch(word, &[Half::Host, Half::Device]);
            match word.split_once('=') {
                Some(("--language", name)) => language = name,
                _ if word == "-x" || word == "--language" => {
                    language = words.next().unwrap_or_default();
                }
                _ if word.starts_with("-x") => language = &word[2..],
                Some(("--offload-arch" | "--cuda-gpu-arch" | "--amdgpu-target", list)) => {
                    let mut names = list.split(',');
                    let spirv = names.find(|name| name.contains("spirv")).map(str::to_owned);
                    line.uncounted_target = line.uncounted_target.or(spirv);
                    line.architectures
                        .extend(list.split(',').filter_map(Architecture::parse));
                }
                _ if word == "-r" => line.links_partly = true,
                _ if word == "-fno-coverage-mcdc" => {
                    (line.front_end_options).retain(|option| option != "-fcoverage-mcdc");
                }
                _ if FRONT_END.iter().any(|start| word.starts_with(start)) => {
                    line.front_end_options.push(word.to_owned());
                }
                _ if DEVICE_LINK.iter().any(|start| word.starts_with(start)) => {
                    line.links_device = true;
                }
                _ if NO_LINK.contains(&word) => line.stops_early = true,
                _ if word == "-Xarch_host" => {
                    line.switch(words.next().unwrap_or_default(), &[Half::Host]);
                }
                _ if word.starts_with("-Xarch_") => {
                    line.switch(words.next().unwrap_or_default(), &[Half::Device]);
                }
                _ if word == "-Xlinker" => line.inputs.extend(words.next().map(str::to_owned)),
                _ if SEPARATE_VALUE.contains(&word) || word.starts_with("-X") => {
                    words.next();
                }
                _ if is_input(word) => {
                    line.headers += usize::from(is_header(word, language));
                    line.inputs.push(word.to_owned());
                }
                _ => {}
            }
        }
        Self { words: all, ..line }
    }

    fn switch(&mut self, word: &str, halves: &[Half]) {
        let option = word.split('=').next().and_then(|it| it.strip_prefix("-f"));
        let option = option.unwrap_or_default();
        let name = option.strip_prefix("no-").unwrap_or(option);
        for &half in halves.iter().filter(|_| SWITCHES.contains(&name)) {
            if name == option {
                self.switched_off.remove(&(name.to_owned(), half));
            } else {
                self.switched_off.insert((name.to_owned(), half));
            }
        }
    }

    /// Whether it overrides `flag`, such as `-fprofile-generate`, with its `-fno-` form.
    pub fn switches_off(&self, flag: &str, half: Half) -> bool {
        let name = flag.trim_start_matches("-f").to_owned();
        self.switched_off.contains(&(name, half))
    }

    /// The files that it compiles or links.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let paths = self.inputs.iter().map(PathBuf::from);
        paths.filter(|path| path.is_file()).collect()
    }

    /// Whether a coverage mapping will name the directory that it runs in.
    pub fn maps_its_directory(&self) -> bool {
        let moves = ["-fcoverage-compilation-dir", "-ffile-compilation-dir"];
        !(self.words.iter()).any(|word| moves.iter().any(|start| word.starts_with(start)))
    }

    /// False for a question such as `-v`, which a linker flag would turn into a failed link.
    pub fn has_input(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// False for a line that only links, which needs no plugin in the compiler.
    pub fn compiles(&self) -> bool {
        let is_built = |input: &String| [".o", ".a", ".so"].iter().any(|it| input.ends_with(it));
        (self.inputs.iter()).any(|input| !is_for_linker(input) && !is_built(input))
    }

    pub fn links(&self) -> bool {
        self.inputs.len() > self.headers && !self.stops_early && !self.links_partly
    }

    /// Under `-fgpu-rdc` a static kernel's name holds an ID that clang makes from the source's path
    /// and the whole line, our flags included, so its profile would fit no other mode's build.
    /// This is the same ID without our flags, or the names of outputs. One cannot be given to a line with several sources.
    pub fn unit_id(&self) -> Option<u64> {
        let has = |option| self.words.iter().any(|word| word.starts_with(option));
        match &self.inputs[..] {
            [source] if has("-fgpu-rdc") && !has("-cuid=") && !has("-fuse-cuid=") => {
                let source = std::fs::canonicalize(source).ok()?;
                let mut key = vec![source.to_string_lossy()];
                let mut words = self.words.iter();
                while let Some(word) = words.next() {
                    if OUTPUTS.contains(&word.as_str()) {
                        words.next();
                    } else if *word != self.inputs[0] {
                        key.push(word.into());
                    }
                }
                Some(name_ref(key.join("\0").as_bytes()))
            }
            _ => None,
        }
    }
}

fn is_input(word: &str) -> bool {
    word == "-" || !word.starts_with('-') || word.starts_with("-l") || word.starts_with("-Wl,")
}

fn is_for_linker(input: &str) -> bool {
    input.len() > 1 && input.starts_with('-')
}

fn is_header(input: &str, language: &str) -> bool {
    match language {
        _ if is_for_linker(input) => false,
        "none" => HEADERS.iter().any(|ending| input.ends_with(ending)),
        _ => language.ends_with("-header"),
    }
}

/// Replaces `@FILE` by the file's words. One that cannot be read is for the compiler to report,
/// and a pipe is left unread, since it can be read only once.
fn expand(word: String, depth: u32, words: &mut Vec<String>) {
    let contents = word
        .strip_prefix('@')
        .filter(|path| depth < DEEPEST_RESPONSE_FILE && std::path::Path::new(path).is_file())
        .and_then(|path| std::fs::read(path).ok());
    match contents {
        Some(bytes) => split_words(&String::from_utf8_lossy(&bytes))
            .into_iter()
            .for_each(|word| expand(word, depth + 1, words)),
        None => words.push(word),
    }
}

/// Splits as GNU tools do: a backslash escapes any character, inside either kind of quotes too.
fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut characters = text.trim_start_matches('\u{feff}').chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word.extend(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            (_, None) if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> CompilerLine {
        CompilerLine::read(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn only_lines_that_make_a_host_binary_link() {
        for line in [
            "a.hip",
            "a.o -shared -o a.so",
            "a.o -Xlinker -E",
            "-MD a.hip",
            "-x c++ -",
            "-x c++ a.h",
            "-x c++-header a.h -x none a.o",
        ] {
            assert!(read(line).links(), "{line}");
        }
        for line in [
            "-c a.hip",
            "a.hip -E",
            "--genco a.hip",
            "-r a.o",
            "-x c++-header a.cpp -o a.pch",
            "-xc-header -",
            "a.hpp -include-pch b.pch -o a.pch",
            "-v",
            "-v -target x86_64",
        ] {
            assert!(!read(line).links(), "{line}");
        }
    }

    #[test]
    fn architectures_come_from_every_spelling() {
        let line = read("--offload-arch=gfx942:xnack-,native,gfx90a --amdgpu-target=gfx1100");
        let names: Vec<_> = line.architectures.iter().map(ToString::to_string).collect();
        assert_eq!(names, ["gfx1100", "gfx90a", "gfx942"]);
    }

    #[test]
    fn response_files_nest_and_a_circle_ends() {
        let directory = tempfile::tempdir().unwrap();
        let (outer, inner) = (
            directory.path().join("outer"),
            directory.path().join("in ner"),
        );
        std::fs::write(&outer, format!("a.hip '@{}'", inner.display())).unwrap();
        std::fs::write(&inner, format!("\"-c\"\n@{}", outer.display())).unwrap();
        let line = read(&format!("@{}", outer.display()));
        assert!(line.has_input() && !line.links());
    }

    #[test]
    fn quotes_and_backslashes_keep_a_word_whole() {
        let words = split_words("\u{feff}-DA=\"x -c\"  b\\ c\r\n'd\\'e'");
        assert_eq!(words, ["-DA=x -c", "b c", "d'e"]);
    }
}
