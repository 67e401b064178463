//! Names of output files: those that are made up, and those with `%attribute%` in them.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use calicore_adapters::mpi::Library;
use calicore_configs::Output;

use crate::destination::Destination;
use crate::launch;
use crate::log::say_once;

/// Caliper's form: `YYMMDD-HHMMSS_PID_RANDOM.cali`.
pub fn made_up_name() -> PathBuf {
    let mut random = [0; 12];
    calicore_os::fill_random(&mut random);
    let letters: String =
        random.iter().filter_map(|&byte| char::from_digit(u32::from(byte) % 36, 36)).collect();
    PathBuf::from(format!("{}_{}_{letters}.cali", local_date(), std::process::id()))
}

/// `YYMMDD-HHMMSS`.
pub fn local_date() -> String {
    let mut date = [0_u8; 16];
    // SAFETY: each call gets valid places of the sizes that it is told, and zeroes are a valid `tm`.
    let bytes = unsafe {
        let mut local = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut local);
        libc::strftime(date.as_mut_ptr().cast(), date.len(), c"%y%m%d-%H%M%S".as_ptr(), &local)
    };
    date[..bytes].escape_ascii().to_string()
}

/// What is before the first `%attribute%`, its name, and the rest.
pub fn placeholder(text: &[u8]) -> Option<[&[u8]; 3]> {
    let mut parts = text.splitn(3, |&byte| byte == b'%');
    Some([parts.next()?, parts.next()?, parts.next()?])
}

/// The folder that a report will go to, or else the nearest above it that exists now.
pub fn existing_folder(output: &Output) -> Option<PathBuf> {
    let file = Destination::new(&file_like(output)?);
    let mut folders = file.named().ancestors().skip(1);
    folders.find(|folder| folder.is_dir() && !folder.starts_with("/dev")).map(Path::to_owned)
}

/// The folder that a report will go to, as far as its name is known before the flush. It may not exist yet.
pub fn planned_folder(output: &Output) -> Option<PathBuf> {
    let name = file_like(output).filter(|name| !Destination::new(name).is_stream())?;
    let folder =
        name.ancestors().skip(1).find(|folder| placeholder(folder.as_os_str().as_bytes()).is_none())?;
    Some(Destination::new(&folder.join("name")).named().parent()?.to_owned())
}

/// The report's file, or one beside it if its name is yet to be made up.
fn file_like(output: &Output) -> Option<PathBuf> {
    match output {
        Output::File(name) => Some(name.clone()),
        Output::Unique { folder } => Some(folder.join("name")),
        Output::Stdout | Output::Stderr => None,
    }
}

/// Replaces each `%attribute%` by its value, and `%%` by `%`.
pub fn fill(name: &Path, value_of: &dyn Fn(&str) -> Option<String>) -> PathBuf {
    let (mut filled, mut rest) = (Vec::new(), name.as_os_str().as_bytes());
    while let Some([before, attribute, after]) = placeholder(rest) {
        let attribute = String::from_utf8_lossy(attribute);
        let value = match &*attribute {
            "" => Some("%".to_owned()),
            "mpi.rank" => value_of(&attribute).or_else(|| Some(rank_text())),
            _ => value_of(&attribute),
        };
        if value.is_none() {
            say_once(&format!(
                "{attribute:?} in the file name {name:?} has no value, and is left out\n\
                 help: set that attribute before the flush, or write %% for a percent sign"
            ));
        }
        filled.extend([before, value.unwrap_or_default().as_bytes()].concat());
        rest = after;
    }
    filled.extend(rest);
    OsString::from_vec(filled).into()
}

/// A rank that nothing tells is replaced by the host and the process's id, which no other rank has.
fn rank_text() -> String {
    match launch::rank() {
        Some(rank) => rank.to_string(),
        None if Library::known().is_none() => "0".to_owned(),
        None => format!("{}-{}", crate::summary::host().replace('/', "-"), std::process::id()),
    }
}

/// As a word of a shell's command.
pub fn quoted(path: &Path) -> String {
    let text = calicore_text::printable(&path.to_string_lossy()).into_owned();
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-+,:=@".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[test]
fn placeholders_are_filled_once_and_values_stay_text() {
    let value_of = |name: &str| Some(format!("%{name}%"));
    assert_eq!(fill("a/%x%-%%-%y%.cali".as_ref(), &value_of), Path::new("a/%x%-%-%y%.cali"));
    assert_eq!(fill("100%.cali".as_ref(), &|_| None), Path::new("100%.cali"));
    assert_eq!(fill("%n%/%n%".as_ref(), &|_| Some("4".into())), Path::new("4/4"));
}
