//! Follows a surplus through a function's statements, by the rules that clang derives counts by.

use std::ops::Range;

use gpupgo_format::coverage::{Expressions, Kind, Span};

use super::hidden::{self, Derivation, Passing};
use crate::analysis::function::{Function, Part, Region};

/// As deep as a chain of `else if` may go.
const MOST_DEPTH: u32 = 2000;

/// The words that only start a statement. A macro before one, such as for a pragma, has no `;`.
const KEYWORDS: [&[u8]; 11] = [
    b"if",
    b"else",
    b"for",
    b"while",
    b"do",
    b"switch",
    b"case",
    b"return",
    b"break",
    b"continue",
    b"goto",
];

/// The library's functions that clang knows not to return, and so treats as jumps.
const ENDINGS: [&[u8]; 5] = [b"abort", b"exit", b"_exit", b"_Exit", b"quick_exit"];

/// A token. One with no text is the use of a macro, whose own tokens follow it.
pub struct Word<'a> {
    pub text: &'a [u8],
    pub part: usize,
    pub span: Span,
}

/// Words that run together, and how many times too often clang takes them to have run.
pub struct Stretch {
    pub words: Range<usize>,
    pub surplus: i128,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A statement, or the start of one. It may lie in the middle of a region.
    Statement,
    /// A loop's test or step, or a lone `;`. It is not of the region that it lies in.
    Apart,
    /// The start of a statement, with a branch whose false arm has this other surplus.
    Branching(i128),
}

#[derive(Clone, Copy, PartialEq)]
enum Target<'a> {
    Break,
    Continue,
    Label(&'a [u8]),
    Caller,
}

/// The region of a statement that is no jump, and its surplus.
type Plain<'w> = (&'w Region, i128);

struct Jump<'a> {
    target: Target<'a>,
    /// How often it was really taken.
    taken: i128,
    surplus: i128,
}

/// The stretches that have a surplus, in the order of the source. None if it cannot be followed.
pub fn surpluses(words: &[Word], function: &Function, may_fork: bool) -> Option<Vec<Stretch>> {
    let mut walk = Walk {
        words,
        parts: &function.parts,
        expressions: &function.expressions,
        may_fork,
        at: 0,
        depth: 0,
        of_switch: 0,
        jumps: Vec::new(),
        jumps_seen: 0,
        labels: Vec::new(),
        block_statement: usize::MAX,
        last_plain: None,
        stretches: Vec::new(),
    };
    walk.statement(0)?;
    walk.stretches.sort_by_key(|stretch| stretch.words.start);
    Some(walk.stretches)
}

struct Walk<'w, 'a> {
    words: &'w [Word<'a>],
    parts: &'w [Part<'a>],
    expressions: &'w Expressions,
    may_fork: bool,
    at: usize,
    depth: u32,
    of_switch: i128,
    /// Those whose loop or switch has not ended yet.
    jumps: Vec<Jump<'a>>,
    /// How many signs of a jump there have been, landed or not.
    jumps_seen: usize,
    labels: Vec<&'a [u8]>,
    /// Where the latest statement that lies directly in a block starts.
    block_statement: usize,
    /// The statement that ran last in the one just passed, if it is a plain one.
    last_plain: Option<Plain<'w>>,
    stretches: Vec<Stretch>,
}

impl<'w, 'a> Walk<'w, 'a> {
    /// Passes one statement. Takes the surplus that reaches it, and returns that which goes on.
    fn statement(&mut self, surplus: i128) -> Option<i128> {
        self.depth += 1;
        let (first, second) = (self.peek(0), self.peek(1));
        let after = (self.depth < MOST_DEPTH).then(|| self.by_kind(surplus))??;
        if KEYWORDS.contains(&first) && (first != b"if" || second == b"(") {
            self.last_plain = None;
        }
        self.depth -= 1;
        Some(after)
    }

    fn by_kind(&mut self, mut surplus: i128) -> Option<i128> {
        let start = self.at;
        self.last_plain = None;
        while self.peek(0) == b"[" && self.peek(1) == b"[" {
            self.group();
        }
        match (self.peek(0), self.peek(1)) {
            (b"{", _) => {
                self.keyword(start, surplus);
                while !matches!(self.peek(0), b"}" | b"") {
                    self.jumps_seen += usize::from(self.gap_before_next().is_some());
                    self.block_statement = self.at;
                    surplus = self.statement(surplus)?;
                }
                self.take();
                Some(surplus)
            }
            (b"if", _) => self.choice(start, surplus),
            (b"for" | b"while", _) => self.tested_loop(start, surplus),
            (b"do", _) => self.do_loop(start, surplus),
            (b"switch", _) => self.switch(start, surplus),
            (b"try", _) => {
                self.keyword(start, surplus);
                self.statement(surplus)?;
                while self.peek(0) == b"catch" {
                    self.take();
                    self.group();
                    self.statement(0)?;
                }
                Some(0)
            }
            (b"case", _) | (b"default", b":") => {
                while !matches!(self.take(), b":" | b"") {}
                self.mark(start..self.at, surplus, Role::Branching(self.of_switch));
                self.labelled(surplus)
            }
            (label, b":") => {
                self.labels.push(label);
                self.take();
                self.take();
                self.labelled(0)
            }
            _ if self.starts_block_of_macro() => self.block_of_macro(surplus),
            _ => Some(self.simple(start, surplus)),
        }
    }

    fn labelled(&mut self, surplus: i128) -> Option<i128> {
        match self.peek(0) {
            b"}" | b"case" => Some(surplus),
            _ => self.statement(surplus),
        }
    }

    fn simple(&mut self, start: usize, surplus: i128) -> i128 {
        let target = match self.peek(0) {
            b"break" => Some(Target::Break),
            b"continue" => Some(Target::Continue),
            b"goto" => Some(Target::Label(self.peek(1))),
            b"return" | b"co_return" | b"throw" => Some(Target::Caller),
            b"std" if ENDINGS.contains(&self.peek(2)) => Some(Target::Caller),
            b"::" if ENDINGS.contains(&self.peek(1)) => Some(Target::Caller),
            name if ENDINGS.contains(&name) && self.peek(1) == b"(" => Some(Target::Caller),
            _ => None,
        };
        if self.accept(b";") {
            self.mark(start..self.at, surplus, Role::Apart);
            return surplus;
        }
        let first = self.next_word();
        while self.group() != b";" && !matches!(self.peek(0), b"}" | b"") {
            if KEYWORDS.contains(&self.peek(0)) {
                break;
            }
        }
        self.mark(start..self.at, surplus, Role::Statement);
        let Some((first, own)) = first.and_then(|it| Some((it, self.region_at(it)?))) else {
            return surplus;
        };
        if let Some(target) = target {
            self.jump(target, own.counts[0] - surplus, surplus);
            return 0;
        }
        if let children @ 1.. = self.children(start..self.at, surplus) {
            return surplus - children;
        }
        self.last_plain = Some((own, surplus));
        let next = self
            .next_in_block()
            .filter(|_| start == self.block_statement);
        let next = next.and_then(|word| self.region_at(word));
        let part = &self.parts[first.part];
        let past_macro = || hidden::past_system_macro(part, first, &self.words[self.at - 1]);
        match next.map(Passing::of).or_else(past_macro) {
            Some(passing) => self.hidden_jump(own, surplus, passing),
            // The C library's takes the false arm to a function that does not return.
            None if first.text == b"assert" => 0,
            None => surplus,
        }
    }

    /// Takes what is missing from `passing` to have left, as by a system header's macro or a call
    /// that does not return. Returns the surplus that is still in it.
    fn hidden_jump(&mut self, own: &Region, surplus: i128, passing: Passing) -> i128 {
        if passing.counter == own.counters[0] {
            return surplus;
        }
        let derivation = Derivation::from(self.expressions, own.counters[0]);
        let left = surplus * i128::from(derivation.holds_in(passing.counter));
        self.jump(
            Target::Caller,
            own.counts[0] - surplus - (passing.count - left),
            0,
        );
        left
    }

    /// A system header's macro may stand for the head of any statement. Only a block that has no
    /// surplus needs no following.
    fn block_of_macro(&mut self, surplus: i128) -> Option<i128> {
        self.take();
        if self.peek(0) == b"(" {
            self.group();
        }
        let jumps = self.jumps.len();
        let inside = self.statement(0)? + self.land(jumps, Target::Continue);
        (surplus + inside + self.land(jumps, Target::Break) == 0).then_some(0)
    }

    fn starts_block_of_macro(&self) -> bool {
        let (mut ahead, mut depth) = (self.ahead().skip(1), 0);
        let after_arguments = ahead.find(|word| {
            let was_inside = depth > 0;
            depth += i32::from(word.text == b"(") - i32::from(word.text == b")");
            !was_inside && depth <= 0
        });
        let brace = after_arguments.filter(|word| word.text == b"{");
        brace.is_some_and(|it| {
            self.region_at(it)
                .is_some_and(|own| own.span.start == it.span.start)
        })
    }

    fn jump(&mut self, target: Target<'a>, taken: i128, surplus: i128) {
        self.jumps_seen += 1;
        self.jumps.push(Jump {
            target,
            taken,
            surplus,
        });
    }

    fn choice(&mut self, start: usize, surplus: i128) -> Option<i128> {
        self.keyword(start, surplus);
        let qualifier = self.at;
        while !matches!(self.peek(0), b"(" | b"{" | b"") {
            self.take();
        }
        let test = self.at;
        if self.peek(0) == b"(" {
            self.group();
        }
        // The qualifier may be a macro that stands for nothing.
        if qualifier < test && !self.has_branch(test..self.at) {
            return self.constant_choice(surplus);
        }
        let otherwise = surplus - self.children(test..self.at, surplus);
        let role = match otherwise == surplus {
            true => Role::Statement,
            false => Role::Branching(otherwise),
        };
        self.mark(test..self.at, surplus, role);
        let after_then = self.statement(0)?;
        let after_else = match self.accept(b"else") {
            true => self.statement(otherwise)?,
            false => otherwise,
        };
        Some(after_then + after_else)
    }

    /// How many children the calls of `fork` among these words have made. Each is one more run of
    /// all that follows, and so a surplus of -1.
    fn children(&self, words: Range<usize>, surplus: i128) -> i128 {
        let words = self.words[words].iter().take_while(|_| self.may_fork);
        let words = Vec::from_iter(words.filter(|it| !it.text.is_empty()));
        let text = |at: usize| words.get(at).map_or(&b""[..], |word| word.text);
        let is_call = |&at: &usize| {
            let [before, scope] = [1, 2].map(|back| text(at.wrapping_sub(back)));
            let is_named = scope.first().is_some_and(|it| it.is_ascii_alphabetic());
            let is_member = matches!(before, b"." | b">") || before == b"::" && is_named;
            matches!(text(at), b"fork" | b"vfork")
                && [text(at + 1), text(at + 2)] == [b"(", b")"]
                && !is_member
        };
        let count_at = |at: usize| self.region_at(words[at]).map_or(0, |it| it.counts[0]);
        let made = |at: usize| {
            // An arm of `?:` or `&&` has a counter of its own, and a lambda is not this function.
            let count = count_at(at);
            let is_in_lambda = words[..at].iter().any(|word| word.text == b"{");
            let own_surplus = surplus * i128::from(count == count_at(0));
            (count - own_surplus) * i128::from(!is_in_lambda)
        };
        (0..words.len()).filter(is_call).map(made).sum()
    }

    /// Whatever leaves the arm is added to the surplus.
    fn constant_choice(&mut self, surplus: i128) -> Option<i128> {
        let (jumps, labels) = (self.jumps.len(), self.labels.len());
        let seen = self.jumps_seen;
        let mut last = self.constant_arm(surplus)?;
        if self.accept(b"else") {
            last = last.or(self.constant_arm(surplus)?);
        }
        self.last_plain = last;
        // Clang saw a jump that we did not, so that is in the arm's last statement.
        if let Some(((own, surplus), gap)) = last
            .zip(self.gap_before_next())
            .filter(|_| self.jumps_seen == seen)
        {
            self.hidden_jump(own, surplus, Passing::of(gap));
        }
        let stays = |jump: &&Jump| matches!(jump.target, Target::Label(name) if self.labels[labels..].contains(&name));
        let leaving = self.jumps[jumps..].iter().filter(|jump| !stays(jump));
        Some(surplus + leaving.map(|jump| jump.taken).sum::<i128>())
    }

    /// The arm that was discarded has no region. Returns its last statement, if that is a plain one.
    fn constant_arm(&mut self, surplus: i128) -> Option<Option<Plain<'w>>> {
        let is_compiled = self.words.get(self.at).is_some_and(|word| {
            let mut regions = self.parts[word.part].regions.iter();
            let is_counted = |kind| matches!(kind, Kind::Code | Kind::Expansion(_));
            regions.any(|it| is_counted(it.kind) && it.span.start == word.span.start)
        });
        let (jumps, seen, stretches) = (self.jumps.len(), self.jumps_seen, self.stretches.len());
        self.statement(surplus)?;
        if !is_compiled {
            self.jumps.truncate(jumps);
            self.stretches.truncate(stretches);
            self.jumps_seen = seen;
        }
        Some(self.last_plain.filter(|_| is_compiled))
    }

    fn tested_loop(&mut self, start: usize, surplus: i128) -> Option<i128> {
        let is_for = self.peek(0) == b"for";
        self.keyword(start, surplus);
        let (open, mut semicolons, mut colon) = (self.at, Vec::new(), None);
        self.take();
        while !matches!(self.peek(0), b")" | b"") {
            match self.group() {
                b";" => semicolons.push(self.at),
                b":" if is_for => colon = colon.or(Some(self.at)),
                _ => {}
            }
        }
        self.take();
        let close = self.at;

        let jumps = self.jumps.len();
        let again = self.statement(0)? + self.land(jumps, Target::Continue);
        match (&semicolons[..], colon) {
            (&[first, second], _) => {
                self.mark(open..first, surplus, Role::Statement);
                self.mark(first..second, surplus + again, Role::Apart);
                self.mark(second..close, again, Role::Apart);
            }
            // A loop over a range has its branch at the colon, and no region for its test.
            (_, Some(colon)) => {
                self.mark(open..colon, surplus, Role::Branching(surplus + again));
                self.mark(colon..close, surplus, Role::Statement);
            }
            _ => self.mark(open..close, surplus + again, Role::Apart),
        }
        Some(surplus + again + self.land(jumps, Target::Break))
    }

    fn do_loop(&mut self, start: usize, surplus: i128) -> Option<i128> {
        self.keyword(start, surplus);
        let jumps = self.jumps.len();
        let tested = self.statement(surplus)? + self.land(jumps, Target::Continue);
        self.accept(b"while");
        let test = self.at;
        self.group();
        self.mark(test..self.at, tested, Role::Apart);
        let (end, after) = (self.at, tested + self.land(jumps, Target::Break));
        self.accept(b";");
        self.mark(end..self.at, after, Role::Apart);
        Some(after)
    }

    /// What follows a switch has a counter of its own.
    fn switch(&mut self, start: usize, surplus: i128) -> Option<i128> {
        self.take();
        self.group();
        self.mark(start..self.at, surplus, Role::Statement);
        let (jumps, outer) = (self.jumps.len(), self.of_switch);
        self.of_switch = surplus - self.children(start..self.at, surplus);
        self.statement(0)?;
        self.of_switch = outer;
        self.land(jumps, Target::Break);
        Some(0)
    }

    /// Ends the jumps to `target`, of those from the index `first` on. Returns their surplus.
    fn land(&mut self, first: usize, target: Target) -> i128 {
        let landed = self.jumps.extract_if(first.., |jump| jump.target == target);
        landed.map(|jump| jump.surplus).sum()
    }

    fn keyword(&mut self, start: usize, surplus: i128) {
        self.take();
        self.mark(start..self.at, surplus, Role::Statement);
    }

    fn mark(&mut self, words: Range<usize>, surplus: i128, role: Role) {
        if surplus != 0 || matches!(role, Role::Branching(other) if other != 0) {
            self.stretches.push(Stretch {
                words,
                surplus,
                role,
            });
        }
    }

    fn region_at(&self, word: &Word) -> Option<&'w Region> {
        let part = &self.parts[word.part];
        Some(&part.regions[part.code_at(word.span.start)?])
    }

    /// The first word of the next statement, unless the block ends or a label comes first.
    fn next_in_block(&self) -> Option<&'w Word<'a>> {
        let is_statement = !matches!(self.peek(0), b"}" | b"case") && self.peek(1) != b":";
        self.next_word().filter(|_| is_statement)
    }

    /// Clang puts one before a statement if that before it holds a jump.
    fn gap_before_next(&self) -> Option<&'w Region> {
        let word = self
            .words
            .get(self.at)
            .filter(|_| self.peek(0) != b"else")?;
        let mut regions = self.parts[word.part].regions.iter();
        regions.find(|it| it.kind == Kind::Gap && it.span.end == word.span.start)
    }

    fn has_branch(&self, words: Range<usize>) -> bool {
        self.words[words].iter().any(|word| {
            let mut regions = self.parts[word.part].regions.iter();
            regions.any(|it| matches!(it.kind, Kind::Branch(_)) && word.span.holds(it.span.start))
        })
    }

    fn ahead(&self) -> impl Iterator<Item = &'w Word<'a>> + use<'w, 'a> {
        self.words[self.at..]
            .iter()
            .filter(|it| !it.text.is_empty())
    }

    fn next_word(&self) -> Option<&'w Word<'a>> {
        self.ahead().next()
    }

    /// Past the last word it is empty.
    fn peek(&self, distance: usize) -> &'a [u8] {
        self.ahead().nth(distance).map_or(b"", |word| word.text)
    }

    fn take(&mut self) -> &'a [u8] {
        while let Some(word) = self.words.get(self.at) {
            self.at += 1;
            if !word.text.is_empty() {
                return word.text;
            }
        }
        b""
    }

    fn accept(&mut self, text: &[u8]) -> bool {
        self.peek(0) == text && self.take() == text
    }

    /// Takes a word, and if that opens a bracket, all up to the one that closes it.
    fn group(&mut self) -> &'a [u8] {
        let first = self.take();
        let mut depth = i32::from(matches!(first, b"(" | b"[" | b"{"));
        while depth > 0 {
            match self.take() {
                b"(" | b"[" | b"{" => depth += 1,
                b")" | b"]" | b"}" => depth -= 1,
                b"" => break,
                _ => {}
            }
        }
        first
    }
}
