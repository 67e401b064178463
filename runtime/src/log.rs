//! Messages to the user: warnings always, and more as `CALI_LOG_VERBOSITY` asks.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use calicore_configs::{Output, Variables};
use calicore_os::Discreet;

use crate::destination::{Destination, Keep};
use crate::streams::{STDERR, STDOUT};

/// The verbosity, and where `CALI_LOG_LOGFILE` sends the log.
static LOG: OnceLock<(u8, Option<Output>)> = OnceLock::new();

/// Reads the log's variables, once.
pub fn configure(variables: &Variables) {
    LOG.get_or_init(|| match variables.log() {
        (verbosity, Some(Output::File(name))) => {
            (verbosity, Some(Output::File(Destination::new(&name).named().into())))
        }
        log => log,
    });
}

/// Tells the user something: a cause, and after `help:` a remedy.
pub fn say(message: &str) {
    let _discreet = Discreet::begin();
    // Whoever names a log file may have scripts that look for Caliper's prefix.
    let line = format!("== CALIPER: {message}\n");
    let is_logged = match LOG.get().and_then(|(_, file)| file.as_ref()) {
        Some(Output::Stdout) => STDOUT.write(line.as_bytes()).is_ok(),
        Some(Output::Stderr) => STDERR.write(line.as_bytes()).is_ok(),
        Some(Output::File(path)) => {
            Destination::shared(path).write(Keep::All, &mut |out| out.write_all(line.as_bytes())).is_ok()
        }
        _ => false,
    };
    if !is_logged {
        _ = STDERR.write(format!("calicore: {message}\n").as_bytes());
    }
}

/// Says what has not been said yet, up to 64 different messages.
pub fn say_once(message: &str) {
    static SAID: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
    let digest = foldhash::fast::FixedState::default().hash_one(message) | 1;
    let mut places =
        SAID.iter().map(|said| said.compare_exchange(0, digest, Ordering::Relaxed, Ordering::Relaxed));
    if places.find(|place| *place == Ok(0) || *place == Err(digest)) == Some(Ok(0)) {
        say(message);
    }
}

/// For what every rank of a job would say alike, such as a mistake in the config. One rank of each host says it.
pub fn say_for_host(message: &str) {
    let _discreet = Discreet::begin();
    if crate::host::is_first_with(message) {
        say_once(message);
    }
}

/// Says something at this verbosity or above.
pub fn log(level: u8, message: impl FnOnce() -> String) {
    if LOG.get().is_some_and(|&(verbosity, _)| verbosity >= level) {
        say(&message());
    }
}
