//! `json`: an object per record. Values from the context tree are strings, with paths joined by `/`.

use std::io::{self, Write};

use calicore_profile::{AttrId, Attribute, Context, Entry, Properties, Record, Value};

use super::columns::{is_background, is_listed, key, push_path};
use super::globals;
use crate::Query;
use crate::ast::{Json, JsonLayout};

/// `text` as a JSON string.
pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Writes a number as it is, and anything else as a string. JSON has no infinity or NaN.
pub(super) fn write_value(value: &Value, out: &mut dyn Write) -> io::Result<()> {
    match value {
        Value::Double(x) if !x.is_finite() => out.write_all(b"null"),
        Value::Str(text) => Ok(serde_json::to_writer(out, &**text)?),
        number if number.is_number() => write!(out, "{number}"),
        other => write!(out, "\"{other}\""),
    }
}

fn opening(options: &Json) -> &'static str {
    match options.layout {
        JsonLayout::Records => "[\n",
        JsonLayout::Object => "{\n\"records\": [\n",
        JsonLayout::Split => "",
    }
}

/// The keys in use, sorted and in quotes, and each attribute's index among them.
fn keys(query: &Query, options: &Json, context: &Context) -> (Vec<String>, Vec<Option<usize>>) {
    let key_of = |attribute| {
        let is_shown = is_listed(query, attribute).unwrap_or(!is_background(attribute));
        let in_path = attribute.is(Properties::NESTED) && !options.separate_nested;
        is_shown.then(|| key(query, if in_path { "path" } else { &attribute.name }))
    };
    let by_attribute: Vec<_> = context.attributes().map(|(_, attribute)| key_of(attribute)).collect();
    let mut keys: Vec<&str> = by_attribute.iter().flatten().copied().collect();
    keys.sort_unstable();
    keys.dedup();
    let indices = by_attribute.iter().map(|key| keys.binary_search(key.as_ref()?).ok()).collect();
    (keys.into_iter().map(string).collect(), indices)
}

pub(super) fn write<'a>(
    query: &Query,
    options: &Json,
    context: &'a Context,
    records: impl Iterator<Item = Record<'a>>,
    started: &mut bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (keys, key_of) = keys(query, options, context);
    let (mut members, mut text, mut line) = (Vec::new(), String::new(), Vec::new());
    for record in records {
        members.clear();
        for entry in record.entries() {
            let is_own = matches!(entry, Entry::Value(..));
            let member = |(attr, value): (AttrId, _)| Some((key_of[attr.index()]?, is_own, value));
            members.extend(entry.pairs(context).filter_map(member));
        }
        if members.is_empty() {
            continue;
        }
        members.sort_by_key(|&(key, is_own, _)| (key, is_own));
        line.clear();
        line.extend_from_slice(
            if std::mem::replace(started, true) { ",\n" } else { opening(options) }.as_bytes(),
        );
        let mut separator = b'{';
        // Caliper writes the strings first. Of a key's several values, the record's own last one stays.
        for strings in [true, false] {
            for same in members.chunk_by(|a, b| a.0 == b.0) {
                let (key, is_own, value) = same[same.len() - 1];
                let is_bare = is_own && !options.quote_all && !matches!(value, Value::Str(_));
                if is_bare == strings {
                    continue;
                }
                line.push(std::mem::replace(&mut separator, b','));
                line.extend_from_slice(if options.pretty { b"\n\t" } else { b"" });
                line.extend_from_slice(keys[key].as_bytes());
                line.push(b':');
                match value {
                    Value::Bool(truth) if is_bare => write!(line, "{truth}")?,
                    _ if is_bare => write_value(value, &mut line)?,
                    _ => {
                        text.clear();
                        let count = if is_own { 1 } else { same.len() };
                        push_path(&mut text, same.iter().rev().take(count).map(|member| member.2));
                        serde_json::to_writer(&mut line, &text)?;
                    }
                }
            }
        }
        line.extend_from_slice(if options.pretty { b"\n}" } else { b"}" });
        out.write_all(&line)?;
    }
    Ok(())
}

pub(super) fn finish(
    query: &Query,
    options: &Json,
    context: &Context,
    started: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(if started { "" } else { opening(options) }.as_bytes())?;
    match options.layout {
        JsonLayout::Split => return writeln!(out),
        JsonLayout::Records => return writeln!(out, "\n]"),
        JsonLayout::Object => {}
    }
    let indent = if options.pretty { "\t" } else { "" };
    let global = |(name, text): (&str, String)| format!("{indent}{}: {}", string(name), string(&text));
    let globals: Vec<_> = globals::joined(context).into_iter().map(global).collect();
    let attributes: Vec<_> = (by_name(context).into_iter())
        .filter(|(_, attribute)| {
            is_listed(query, attribute).unwrap_or(true) && !attribute.is(Properties::HIDDEN)
        })
        .filter(|(_, attribute)| options.separate_nested || !attribute.is(Properties::NESTED))
        .map(|(attr, _)| format!("\n{indent}{}", describe(context, attr)))
        .collect();
    let (globals, attributes) = (globals.join(",\n"), attributes.join(","));
    writeln!(out, "\n],\n\"globals\": {{\n{globals}\n}},\n\"attributes\": {{{attributes}\n}}\n}}")
}

/// The attributes that Caliper lists, sorted by name.
pub(super) fn by_name(context: &Context) -> Vec<(AttrId, &Attribute)> {
    let mut attributes: Vec<_> = (context.attributes())
        .filter(|(attr, _)| ![AttrId::TYPE, AttrId::PROPERTIES].contains(attr))
        .filter(|(_, attribute)| attribute.position != Attribute::UNUSED)
        .collect();
    attributes.sort_by_key(|(_, attribute)| &attribute.name);
    attributes
}

fn describe(context: &Context, attr: AttrId) -> String {
    let attribute = context.attr(attr);
    let mut pairs = vec![(AttrId::NAME, attribute.name.to_string())];
    if attr != AttrId::NAME {
        pairs.push((AttrId::PROPERTIES, attribute.properties.bits().to_string()));
    }
    pairs.extend(attribute.metadata.iter().rev().map(|(key, value)| (*key, value.to_string())));
    pairs.push((AttrId::TYPE, attribute.value_type.name().into()));
    let member =
        |(key, text): &(AttrId, String)| format!(",{}: {}", string(&context.attr(*key).name), string(text));
    format!(
        "{}: {{\"is_global\": {},\"is_nested\": {}{}}}",
        string(&attribute.name),
        attribute.is(Properties::GLOBAL),
        attribute.is(Properties::NESTED),
        pairs.iter().map(member).collect::<String>(),
    )
}
