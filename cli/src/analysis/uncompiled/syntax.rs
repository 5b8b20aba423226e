//! Finds the functions in preprocessed code, with tree-sitter's grammar of C++.

use gpupgo_format::coverage::{Position, Span};
use tree_sitter::{Node, Parser};

use super::code::Code;
use super::parser_input::{Source, children};
use super::words::{Origin, Word};

pub struct Function {
    /// With the namespaces and classes around it.
    pub name: String,
    /// The last part of that.
    pub own_name: String,
    /// That of its head.
    pub start: Position,
    pub code: Code,
    /// From brace to brace. The code starts earlier if it has a constructor's initialisers.
    pub body: Span,
    pub on_device: bool,
    pub on_host: bool,
    pub is_template: bool,
    pub is_constexpr: bool,
    pub lambda: Option<Lambda>,
    /// The arms of its `if constexpr` statements, the outer before the inner.
    pub arms: Vec<Code>,
}

pub struct Lambda {
    pub is_generic: bool,
    /// Clang does not map it then, even if it is compiled.
    pub is_in_macro: bool,
    /// The body of the function around it.
    pub outer: Option<Span>,
}

/// The outer before the inner. Those that a macro defines, or that never run, are left out.
pub fn functions(words: &[Word]) -> Vec<Function> {
    let source = Source::new(words);
    let mut parser = Parser::new();
    let language = tree_sitter_cpp::LANGUAGE.into();
    parser.set_language(&language).expect("the grammar fits");
    let Some(tree) = parser.parse(&source.text, None) else {
        return Vec::new();
    };
    let mut functions = Vec::new();
    let mut open = vec![(tree.root_node(), Scope::default())];
    while let Some((node, mut scope)) = open.pop() {
        match node.kind() {
            "template_declaration" => {
                let parameters = node.child_by_field_name("parameters");
                scope.is_template |= parameters.is_some_and(|it| it.named_child_count() > 0);
            }
            "namespace_definition" | "class_specifier" | "struct_specifier" | "union_specifier" => {
                let name = node.child_by_field_name("name");
                scope.prefix += &name.map_or(String::new(), |it| source.name(it) + "::");
            }
            "call_expression" => {
                let callee = source.text_of(node.child(0).unwrap_or(node));
                scope.in_macro |= callee == "assert" || !callee.contains(char::is_lowercase);
            }
            "function_definition" | "lambda_expression" | "compound_statement"
                if source.is_function(node, &scope) =>
            {
                let Some(function) = source.function(node, &scope) else {
                    continue;
                };
                scope.prefix = format!("{}::", function.name);
                scope.sides = Some([function.on_device, function.on_host]);
                scope.body = Some(function.body);
                functions.push(function);
            }
            "declaration" | "field_declaration" if source.defines_lambda(node) => {}
            _ if source.is_compile_time(node) => continue,
            _ => {}
        }
        let inner = children(node).into_iter().rev();
        open.extend(
            inner
                .filter(|it| it.child_count() > 0)
                .map(|it| (it, scope.clone())),
        );
    }
    functions
}

#[derive(Clone, Default)]
struct Scope {
    prefix: String,
    is_template: bool,
    /// It is in the arguments of what looks like a system header's macro.
    in_macro: bool,
    /// Whether the function around is on the device, and on the host.
    sides: Option<[bool; 2]>,
    body: Option<Span>,
}

impl Source<'_> {
    /// Without template arguments or parameters.
    fn name(&self, node: Node) -> String {
        let (mut name, mut open) = (String::new(), vec![node]);
        while let Some(node) = open.pop() {
            let inner = match node.kind() {
                "template_argument_list" | "parameter_list" => continue,
                "function_declarator" | "pointer_declarator" | "attributed_declarator" => {
                    node.child_by_field_name("declarator").or(node.child(0))
                }
                "reference_declarator" => node.named_child(0),
                _ => None,
            };
            match (inner, node.child_count()) {
                (Some(inner), _) => open.push(inner),
                (None, 0) => {
                    let (text, is_word) = (self.text_of(node), |it: char| it.is_alphanumeric());
                    if name.ends_with(is_word) && text.starts_with(is_word) {
                        name.push(' ');
                    }
                    name += text;
                }
                (None, _) => open.extend(children(node).into_iter().rev()),
            }
        }
        name
    }

    /// A class with an unknown macro in its head is read as a function that has no parameters. A
    /// block outside all functions is the body of one whose head could not be read.
    fn is_function(&self, node: Node, scope: &Scope) -> bool {
        match node.kind() {
            "function_definition" => (node.child_by_field_name("declarator"))
                .is_some_and(|it| self.text_of(it).contains('(')),
            "compound_statement" if scope.body.is_none() => {
                let before = self.words_in(0..node.start_byte()).next_back();
                before.is_some_and(|word| matches!(&*word.text, ")" | "const" | "noexcept"))
            }
            kind => kind == "lambda_expression",
        }
    }

    fn function(&self, node: Node, scope: &Scope) -> Option<Function> {
        let is_body = |it: &Node| matches!(it.kind(), "compound_statement" | "try_statement");
        let is_bare = node.kind() == "compound_statement";
        let parts = if is_bare { vec![node] } else { children(node) };
        let body = parts.iter().copied().rfind(is_body)?;
        let brace = self.words_in(body.byte_range()).next_back()?;
        let after_last_end = || self.text[..node.start_byte()].rfind([';', '{', '}']);
        let start = is_bare.then(after_last_end).flatten();
        let head = start.unwrap_or(node.start_byte())..body.start_byte();
        let first = self.left_out.partition_point(|it| it.0 < head.start);
        let decorations = self.left_out[first..].iter();
        let decorations = decorations.take_while(|it| it.0 <= head.end).map(|it| it.1);
        let specifiers = parts.iter().copied().filter(|it| it.child_count() < 2);
        let specifiers = Vec::from_iter(decorations.chain(specifiers.map(|it| self.text_of(it))));
        let has = |name: &str| specifiers.iter().any(|it| it.trim_matches('_') == name);
        let is_uncounted = has("consteval") || has("no_profile_instrument_function");
        if is_uncounted || brace.origin == Origin::MacroBody || self.only_asserts(body) {
            return None;
        }

        let is_lambda = node.kind() == "lambda_expression";
        let declarator = node.child_by_field_name("declarator");
        let own_name = match declarator.filter(|_| !is_lambda) {
            Some(declarator) => self.name(declarator),
            None if is_lambda => "lambda".to_owned(),
            None => "function".to_owned(),
        };
        let parameters = declarator.map_or(0..0, |it| it.byte_range());
        let is_generic = self.words_in(parameters).any(|word| word.is("auto"))
            || node.child_by_field_name("template_parameters").is_some();
        let [on_device, on_host] = match (has("global") || has("device"), has("host")) {
            (false, false) if is_lambda => scope.sides.unwrap_or([true; 2]),
            (false, false) => [has("constexpr"), true],
            marked => marked.into(),
        };
        let is_run = |it: &Node| it.kind() == "field_initializer_list" || *it == body;
        let run = Vec::from_iter(parts.iter().copied().filter(is_run));
        let mut arms = Vec::new();
        let code = self.code(&run, &mut arms);
        Some(Function {
            name: format!("{}{own_name}", scope.prefix),
            own_name: own_name.rsplit("::").next().unwrap_or_default().to_owned(),
            start: self.span(node).start,
            body: self.span(body),
            code,
            on_device,
            on_host,
            is_template: scope.is_template || is_generic,
            is_constexpr: has("constexpr"),
            lambda: is_lambda.then_some(Lambda {
                is_generic,
                is_in_macro: scope.in_macro || brace.origin != Origin::Plain,
                outer: scope.body,
            }),
            arms: (arms.iter().map(|&arm| self.code(&[arm], &mut Vec::new()))).collect(),
        })
    }
}
