//! Reads a config file: `NAME=VALUE` lines under `# [profile]` headings.
//!
//! A value is taken as it stands, unless it starts with a quote, or is one word with Caliper's `\ ` or `\"`.

use std::fs::File;
use std::io::{self, Read};

use calicore_text::did_you_mean;

use crate::services::intended_variable;

const MAX_BYTES: u64 = 1 << 20;

/// The variables under one heading.
#[derive(Debug)]
pub(crate) struct Section {
    pub profile: String,
    /// The heading's line, if its brackets stand in the middle of a comment and may be a slip.
    pub doubtful_line: Option<usize>,
    pub variables: Vec<(String, String)>,
}

/// A cause and a remedy.
type Fault = (String, String);

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub(crate) fn read(path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it has more than 1 MiB"));
    }
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.chunks_exact(2).map(|two| unit([two[0], two[1]])).collect::<Vec<_>>())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    };
    if text.contains('\0') {
        return Err(io::Error::other("it is not text in UTF-8"));
    }
    Ok(text)
}

/// The sections of `text`, starting with `default`. Each bad line is left out, and gets a message.
pub(crate) fn parse(path: &str, text: &str, messages: &mut Vec<String>) -> Vec<Section> {
    // Files that were joined have byte order marks in the middle.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
    let lines: Vec<_> = text.lines().collect();
    let section = |profile: &str, doubtful_line| Section {
        profile: profile.to_owned(),
        doubtful_line,
        variables: Vec::new(),
    };
    let (mut sections, mut current) = (Vec::new(), section("default", None));
    let mut number = 0;
    while let Some(line) = lines.get(number).map(|line| line.trim()) {
        number += 1;
        if let Some((profile, is_doubtful)) = heading(line) {
            sections.push(std::mem::replace(&mut current, section(profile, is_doubtful.then_some(number))));
        } else if !line.is_empty() && !line.starts_with('#') {
            let (first, mut following) = (number, &lines[number..]);
            let variable = assignment(line, &mut following);
            number = lines.len() - following.len();
            match variable {
                Ok(variable) => current.variables.push(variable),
                Err((cause, help)) => messages.push(format!("{path}:{first}: {cause}\nhelp: {help}")),
            }
        }
    }
    sections.push(current);
    sections
}

/// The profile that `line` starts, and whether words come before it. As in Caliper, any comment with
/// brackets is a heading; a variable that is commented out is not.
fn heading(line: &str) -> Option<(&str, bool)> {
    let (before, rest) = line.starts_with(['#', '[']).then(|| line.split_once('['))??;
    let profile = rest.split_once(']')?.0.trim();
    (!profile.is_empty() && !before.contains('=')).then(|| (profile, before.contains(char::is_alphanumeric)))
}

/// The name and the start of the value.
fn name_and_value(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    let name =
        name.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(name);
    let name = name.trim_start();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    is_name.then_some((name, value))
}

/// Reads `line`, and takes from `following` the lines on which its value goes on.
fn assignment(line: &str, following: &mut &[&str]) -> Result<(String, String), Fault> {
    let Some((name, start)) = name_and_value(line) else {
        let shown: String = line.chars().take(60).collect();
        let cause = format!("`{}` is not NAME=VALUE, and is left out", calicore_text::printable(&shown));
        return Err((
            cause,
            "write a variable as CALI_CONFIG=runtime-report, and a comment after `#`".into(),
        ));
    };
    let name = name.to_ascii_uppercase();
    let fault = |cause, help: &str| (format!("{name} is left out: {cause}"), help.to_owned());

    let sets_variable = |line: &str| name_and_value(line).is_some_and(|(name, _)| name.starts_with("CALI"));
    let (mut text, mut rest) = (start.to_owned(), *following);
    let value = loop {
        let next = rest.first().filter(|next| !sets_variable(next));
        // A value of a hundred lines is a lost quote.
        let next = next.filter(|_| following.len() - rest.len() < 100);
        match (scan(&text), next) {
            (Scan::Value(value), _) => break value,
            (Scan::Continued, next) => {
                text.pop();
                let Some(next) = next else { continue };
                text.push_str(next.trim_end());
            }
            (Scan::Open, Some(next)) => text.extend(["\n", next.trim_end()]),
            (Scan::Open, None) => return Err(fault("its quote is not closed", "add the closing quote")),
            (Scan::Trailing, _) => {
                let help = "write \\\" for a quote inside the value, or put the value in 'single quotes'";
                return Err(fault("text follows its closing quote", help));
            }
        }
        rest = &rest[1..];
    };
    *following = rest;
    if value.contains(char::REPLACEMENT_CHARACTER) {
        return Err(fault("its value is not UTF-8", "save the file as UTF-8"));
    }
    match intended_variable(&name) {
        Some(near) => Err((format!("unknown variable `{name}`"), did_you_mean(near))),
        None => Ok((name, value)),
    }
}

enum Scan {
    Value(String),
    /// It ends in a backslash.
    Continued,
    /// It ends inside quotes.
    Open,
    /// It starts with a quote, and other words follow the closing one.
    Trailing,
}

/// Reads what follows the `=`.
fn scan(text: &str) -> Scan {
    let value = text.trim_start();
    if value.starts_with('#') && value.len() < text.len() {
        return Scan::Value(String::new());
    }
    let (mut word, mut closer, mut words, mut end) = (String::new(), None, 1, 0);
    let (mut chars, mut after_space, mut is_list) = (value.char_indices(), false, false);
    let (is_quoted, mut is_escaped) = (value.starts_with(['"', '\'', '“', '‘']), false);
    while let Some((at, next)) = chars.next() {
        if closer.is_none() {
            let ends_statement = || value[at + 1..].trim_start().chars().next().is_none_or(|c| c == '#');
            if (next == '#' && after_space) || (next == ';' && ends_statement()) {
                break;
            }
            if next.is_whitespace() {
                after_space = true;
                continue;
            }
            is_list |= next == ',';
            words += usize::from(std::mem::take(&mut after_space) && &value[at..] != "\\");
        }
        match (next, closer) {
            (_, Some(mark)) if next == mark => closer = None,
            ('\\', None | Some('"')) => match chars.next() {
                Some((_, escaped)) => {
                    let is_mark = escaped == '"' || escaped.is_whitespace();
                    is_escaped |= is_mark && closer.is_none();
                    // A pattern needs its own backslashes, as in `\w`.
                    let hides =
                        is_mark || escaped == '\\' || (closer.is_none() && !escaped.is_alphanumeric());
                    word.extend((!hides).then_some('\\'));
                    word.push(escaped);
                }
                None => return Scan::Continued,
            },
            ('"', None) => closer = Some('"'),
            ('\'', None) if at == 0 => closer = Some('\''),
            ('“', None) if at == 0 => closer = Some('”'),
            ('‘', None) if at == 0 => closer = Some('’'),
            _ => word.push(next),
        }
        end = chars.offset();
    }
    match closer {
        Some(_) => Scan::Open,
        None if words == 1 && (is_quoted || is_escaped) => Scan::Value(word),
        None if value.starts_with('"') && is_list => Scan::Value(value[..end].to_owned()),
        None if is_quoted => Scan::Trailing,
        None => Scan::Value(value[..end].to_owned()),
    }
}
