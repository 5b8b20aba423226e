//! The forms of a loop, and of its trip count.

use super::function::Function;

pub struct Loop {
    variable: String,
    pub max_trip_count: u32,
    /// Whether it ends from any value that its variables can hold, so that a jump may enter it.
    pub may_enter: bool,
}

/// A loop's text, in which `$i` is its variable and `$n` its trip count.
struct Form {
    variable_type: &'static str,
    head: &'static str,
    tail: &'static str,
    may_enter: bool,
}

const fn form(variable_type: &'static str, head: &'static str) -> Form {
    Form {
        variable_type,
        head,
        tail: "}",
        may_enter: true,
    }
}

const fn closed(form: Form) -> Form {
    Form {
        may_enter: false,
        ..form
    }
}

const FORMS: [Form; 15] = [
    form("unsigned", "for ($i = 0; $i < $n; ++$i) {"),
    form("int", "for ($i = 0; $i < (int)$n; ++$i) {"),
    form("int", "for ($i = $n; $i > 0; --$i) {"),
    form("int", "for ($i = -4; $i <= (int)$n * 3 - 5; $i += 3) {"),
    form("unsigned long long", "for ($i = 0; $i < $n; ++$i) {"),
    form("unsigned", "for ($i = lane % 4; $i < $n * 4; $i += 4) {"),
    form("unsigned", "for ($i = 0; $i < $n && a % 8 != 3; ++$i) {"),
    form("unsigned", "$i = 0; while ($i++ < $n) {"),
    form("unsigned", "for ($i = 0;;) { if (++$i > $n) break;"),
    // Scalar evolution cannot count these.
    form("unsigned", "for ($i = 0; $i < $n; $i += 1 + (b & 1)) {"),
    form("unsigned", "for ($i = $n * 5; $i > 1; $i = $i * 2 / 3) {"),
    Form {
        tail: "} while (++$i < $n);",
        ..form("unsigned", "$i = 0; do {")
    },
    // These variables wrap.
    closed(form(
        "unsigned char",
        "for ($i = 254; $i != (unsigned char)(254 + $n); ++$i) {",
    )),
    closed(form("unsigned", "for ($i = -2; $i != $n - 2; ++$i) {")),
    closed(form("unsigned", "for ($i = $n; $i-- != 0;) {")),
];

impl Function<'_> {
    pub(super) fn induction_variable(&mut self) -> Option<String> {
        let around = self.loops.get(self.random.index(self.loops.len().max(1)))?;
        Some(format!("(unsigned){}", around.variable))
    }

    /// An expression from 0 to `most`.
    fn trip_count(&mut self, most: u32) -> String {
        let source = match self.random.below(16) {
            0..=3 => return most.to_string(),
            4 => return self.random.pick(&["0", "zero", "1"]).to_owned(),
            5..=7 => format!("(uniform + {})", self.random.below(8)),
            8 => "(block + 1)".to_owned(),
            9 | 10 => "lane".to_owned(),
            11 | 12 => self.induction_variable().unwrap_or("uniform".to_owned()),
            _ => self.variable().to_owned(),
        };
        if self.random.one_in(2) {
            format!("{source} % {}", most + 1)
        } else {
            format!("1 + {source} % {most}")
        }
    }

    pub(super) fn write_loop(&mut self) {
        let wanted = self.random.pick(&[2, 3, 3, 4, 5, 7, 8, 12, 20, 70, 300]);
        let max_trip_count = wanted.min(self.run_limit / 4 / self.runs()).max(1);
        let form = &FORMS[self.random.index(FORMS.len())];
        let trip_count = self.trip_count(max_trip_count);
        self.loop_around(form, &trip_count, max_trip_count, |function| {
            function.block(4)
        });
    }

    /// A loop that runs at least once, and that a wave's lanes leave at different times.
    pub(super) fn write_divergent_loop(
        &mut self,
        max_trip_count: u32,
        body: impl FnOnce(&mut Self),
    ) {
        let form = &FORMS[self.random.index(FORMS.len())];
        let trip_count = format!("1 + (a >> 5) % {max_trip_count}");
        self.loop_around(form, &trip_count, max_trip_count, |function| {
            function.depth += 1;
            body(function);
            function.depth -= 1;
        });
    }

    fn loop_around(
        &mut self,
        form: &Form,
        trip_count: &str,
        max_trip_count: u32,
        body: impl FnOnce(&mut Self),
    ) {
        let (variable, count) = (
            format!("i{}", self.loop_count),
            format!("n{}", self.loop_count),
        );
        self.loop_count += 1;
        self.declarations += &format!(
            "  {} {variable} = 0;\n  unsigned {count} = 0;\n",
            form.variable_type
        );

        self.line(&format!("{count} = {trip_count};"));
        let fill = |text: &str| text.replace("$i", &variable).replace("$n", &count);
        self.line(&fill(form.head));
        self.loops.push(Loop {
            variable: variable.clone(),
            max_trip_count,
            may_enter: form.may_enter,
        });
        body(self);
        self.loops.pop();
        self.line(&fill(form.tail));
    }
}
