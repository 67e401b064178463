//! A config from `--kokkos-tools-args`, which lasts until `Kokkos::finalize`.

use std::sync::OnceLock;

use crate::entry::{self, Manager};
use crate::log::say_for_host;
use crate::streams::STDERR;

static MANAGER: OnceLock<Manager> = OnceLock::new();

/// Starts the config that Kokkos has split at its spaces. The first word is the program's name.
pub fn start(words: &[&str]) {
    // Kokkos puts no name before the words of this variable.
    let is_config = |word: &&str| std::env::var("KOKKOS_TOOLS_ARGS").is_ok_and(|all| all.trim() == *word);
    let config = match words {
        [word] if is_config(word) => (*word).to_owned(),
        [] | [_] => return,
        [_, rest @ ..] => rest.join(" "),
    };
    // Kokkos passes its arguments twice.
    let Some(manager) = MANAGER.set(Manager::new()).ok().and(MANAGER.get()) else { return };
    if manager.add(&config, None) {
        manager.start();
    } else if let Some(error) = manager.error() {
        say_for_host(&format!(
            "--kokkos-tools-args: error: {error}\nnote: the program runs without this config"
        ));
    }
}

/// Writes its reports.
pub fn flush() {
    if let Some(manager) = MANAGER.get().filter(|manager| manager.error().is_none()) {
        manager.flush();
        manager.stop();
    }
}

/// For `--kokkos-tools-help`.
pub fn print_help() {
    let manager = Manager::new();
    let mut text =
        "calicore takes a config, as in --kokkos-tools-args=runtime-report,profile.kokkos\n".to_owned();
    for recipe in manager.recipes().iter().filter_map(|name| manager.documentation(name)) {
        text.extend(["\n", recipe.trim_end(), "\n"]);
    }
    entry::discreetly(|| STDERR.write(text.as_bytes()));
}
