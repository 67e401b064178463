//! The run's metadata, as the formatters show it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use calicore_profile::Context;
use calicore_text::{clamp, printable, push_cell, width};

use super::columns::push_path;

/// Each global's name and text, in the order of definition. Different values are joined with `/`.
pub(super) fn joined(context: &Context) -> Vec<(&str, String)> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for (attr, value) in context.globals().pairs(context) {
        values.entry((context.rank(attr), attr)).or_default().push(value);
    }
    let entry = |((_, attr), values): (_, Vec<_>)| {
        let mut text = String::new();
        push_path(&mut text, values.into_iter().rev());
        (&*context.attr(attr).name, text)
    };
    values.into_iter().map(entry).collect()
}

/// The `name : value` lines of `print-globals`.
pub(super) fn write(context: &Context, out: &mut dyn Write) -> io::Result<()> {
    const NAME_WIDTH: usize = 24;
    const TEXT_WIDTH: usize = 52;
    let pairs =
        || context.globals().pairs(context).map(|(attr, value)| (printable(&context.attr(attr).name), value));
    let name_width = pairs().map(|(name, _)| width(&name)).max().unwrap_or(0).min(NAME_WIDTH);
    let numbers = pairs().filter(|(_, value)| value.is_number());
    let number_width = numbers.map(|(_, value)| value.to_string().len()).max().unwrap_or(0);
    let line = |(name, value): (std::borrow::Cow<str>, &calicore_profile::Value)| {
        let mut line = String::new();
        push_cell(&mut line, &clamp(&name, name_width), name_width, false);
        line.push_str(": ");
        match value.is_number() {
            true => push_cell(&mut line, &value.to_string(), number_width, true),
            false => line.push_str(&clamp(&printable(&value.to_string()), TEXT_WIDTH)),
        }
        line
    };
    writeln!(out, "{}", pairs().map(line).collect::<Vec<_>>().join("\n"))
}
