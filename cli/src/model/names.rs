//! Shortens the names of templates. Each comes without its return type and parameters.

use std::collections::{BTreeMap, BTreeSet};

const LEFT_OUT: &str = "…";

/// A label of up to this many bytes keeps more arguments than it needs.
const SHORT: usize = 80;

const MOST_DEPTH: usize = 50;

/// Text, and lists in `<>` or `()`. There is one text more than there are lists.
#[derive(Default, PartialEq, Eq)]
struct Name<'a> {
    texts: Vec<&'a str>,
    lists: Vec<(u8, Vec<Name<'a>>)>,
}

impl<'a> Name<'a> {
    /// Reads from `at` up to the comma or bracket that ends the name.
    fn read(text: &'a str, at: &mut usize, depth: usize) -> Self {
        let (mut name, mut start) = (Self::default(), *at);
        while let Some(&byte) = text.as_bytes().get(*at) {
            let rest = &text.as_bytes()[*at..];
            let sign = [
                "()", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">", ",",
            ];
            let sign = sign.iter().find(|it| rest.starts_with(it.as_bytes()));
            match byte {
                _ if text.as_bytes()[..*at].ends_with(b"operator") => {
                    *at += sign.map_or(1, |it| it.len());
                }
                b',' | b'>' | b')' if depth > 0 => break,
                b'<' | b'(' if depth < MOST_DEPTH => {
                    name.texts.push(text[start..*at].trim());
                    let mut items = Vec::new();
                    while items.is_empty() || text.as_bytes().get(*at) == Some(&b',') {
                        *at += 1;
                        items.push(Self::read(text, at, depth + 1));
                    }
                    name.lists.push((byte, items));
                    *at = (*at + 1).min(text.len());
                    start = *at;
                }
                _ => *at += 1,
            }
        }
        name.texts.push(text[start..*at].trim());
        name
    }

    /// `list` gives the items to show of each list.
    fn written(&self, mut list: impl FnMut(usize) -> Vec<String>) -> String {
        let first = self.texts[0];
        let mut text = first.rsplit("::").next().unwrap_or(first).to_owned();
        for (index, (bracket, _)) in self.lists.iter().enumerate() {
            let mut items = list(index);
            items.dedup_by(|a, b| a == b && a == LEFT_OUT);
            let close = if *bracket == b'<' { '>' } else { ')' };
            text += &format!("{}{}{close}", char::from(*bracket), items.join(", "));
            text += self.texts[index + 1];
        }
        text
    }

    fn whole(&self) -> String {
        self.written(|list| self.lists[list].1.iter().map(Self::whole).collect())
    }
}

fn without_anonymous(name: &str) -> String {
    name.replace("(anonymous namespace)::", "")
}

/// `a::b::f` for `a::b<int>::f<1>`.
pub fn without_arguments(name: &str) -> String {
    let name = without_anonymous(name);
    Name::read(&name, &mut 0, 0).texts.concat()
}

/// For the instantiations of one template, names that show only the arguments in which they differ.
pub fn labels(names: &[&str]) -> Vec<String> {
    let texts = Vec::from_iter(names.iter().map(|name| without_anonymous(name)));
    let read = Vec::from_iter(texts.iter().map(|it| Name::read(it, &mut 0, 0)));
    if let [only] = &read[..]
        && only.whole().len() <= SHORT
    {
        return vec![only.whole()];
    }
    let read = Vec::from_iter(&read);
    let mut labels = told_apart(&read, false);
    if labels.iter().any(|label| label.len() > SHORT) {
        labels = told_apart(&read, true);
    }
    // Two may differ in a namespace alone.
    match BTreeSet::from_iter(&labels).len() == BTreeSet::from_iter(&texts).len() {
        true => labels,
        false => texts,
    }
}

/// `is_sparing` also leaves out an argument that differs, if shorter ones tell as much.
fn told_apart(names: &[&Name], is_sparing: bool) -> Vec<String> {
    let mut shapes = BTreeMap::<_, Vec<_>>::new();
    for (index, name) in names.iter().enumerate() {
        let lengths = Vec::from_iter(name.lists.iter().map(|list| list.1.len()));
        shapes
            .entry((&name.texts, lengths))
            .or_default()
            .push(index);
    }
    let mut labels = vec![String::new(); names.len()];
    for ((texts, lengths), alike) in &shapes {
        // Lists of other lengths must not be cut down to the same `<…>`.
        let has_twin = shapes.keys().any(|it| it.0 == *texts && it.1 != *lengths);
        let column = |list: usize, item: usize| {
            let items = Vec::from_iter(alike.iter().map(|&at| &names[at].lists[list].1[item]));
            match items.iter().all(|it| *it == items[0]) {
                true if has_twin => {
                    (items.iter().map(|it| it.written(|_| vec![LEFT_OUT.into()]))).collect()
                }
                true => vec![LEFT_OUT.to_owned(); items.len()],
                false => told_apart(&items, is_sparing),
            }
        };
        let lists = lengths.iter().enumerate();
        let columns =
            lists.map(|(list, &length)| Vec::from_iter((0..length).map(|it| column(list, it))));
        let mut columns = Vec::from_iter(columns);
        if is_sparing && !has_twin {
            blank_needless(columns.iter_mut().flatten().collect());
        }
        for (row, &index) in alike.iter().enumerate() {
            let items = |list: usize| columns[list].iter().map(|it| it[row].clone()).collect();
            labels[index] = names[index].written(items);
        }
    }
    labels
}

/// Each column is one argument, with a row for each name.
fn blank_needless(mut columns: Vec<&mut Vec<String>>) {
    columns.sort_by_key(|column| column.iter().map(String::len).sum::<usize>());
    let mut rows = vec![String::new(); columns.first().map_or(0, |it| it.len())];
    for column in columns {
        let before = BTreeSet::from_iter(&rows).len();
        (rows.iter_mut().zip(&*column)).for_each(|(row, item)| *row += &format!("{item},"));
        if BTreeSet::from_iter(&rows).len() == before {
            column.fill(LEFT_OUT.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_only_what_tells_it_from_its_siblings() {
        let cases: [(&[&str], &[&str]); 5] = [
            (
                &["a::k<float, 64, 1, false>", "a::k<float, 64, 2, true>"],
                &["k<…, 1, false>", "k<…, 2, true>"],
            ),
            (
                &[
                    "c<x::w<int, 1> >::f<int>",
                    "c<x::w<int, 2> >::f<int>",
                    "c<char>::f<int>",
                ],
                &["c<w<…, 1>>::f<…>", "c<w<…, 2>>::f<…>", "c<char>::f<…>"],
            ),
            (&["f<int>", "f<int, int>"], &["f<int>", "f<int, int>"]),
            (&["f<a::t>", "f<b::t>"], &["f<a::t>", "f<b::t>"]),
            (&["(anonymous namespace)::f<x::t, 3>"], &["f<t, 3>"]),
        ];
        for (names, expected) in cases {
            assert_eq!(labels(names), expected);
        }
        let long = ["int", "char"].map(|it| format!("k<{}<{it}>, {it}>", "config".repeat(20)));
        assert_eq!(labels(&[&long[0], &long[1]]), ["k<…, int>", "k<…, char>"]);
    }

    #[test]
    fn an_operator_is_no_bracket() {
        for (name, expected) in [
            ("a::less<int>::operator()<char>", "a::less::operator()"),
            ("a::operator<< <é>", "a::operator<<"),
            ("p<int>::operator->", "p::operator->"),
            (
                "f<int>(int*)::{lambda(int)#1}::operator()",
                "f::{lambda#1}::operator()",
            ),
        ] {
            assert_eq!(without_arguments(name), expected);
        }
    }
}
