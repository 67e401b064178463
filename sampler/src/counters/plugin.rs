//! Finds and loads the plugin that links PAPI, and wraps its functions.

use std::env;
use std::ffi::{CStr, CString, c_int};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use calicore_os::{Scope, any_image, lock};

use super::message::text;
use super::plugin_table::{Description, TABLE_NAME, Table};

const FILE: &str = "libcalicore_papi.so";

/// What PAPI says about an event.
#[derive(Clone, Debug)]
pub struct PapiEvent {
    pub name: String,
    pub component: c_int,
    /// Whether the component is `perf_event`.
    pub on_cpu: bool,
    pub is_real: bool,
    /// How a preset is made from `natives`, such as `DERIVED_SUB`.
    pub derivation: String,
    pub postfix: String,
    /// A native event has its own name here.
    pub natives: Vec<String>,
}

pub struct Plugin {
    pub table: &'static Table,
    /// Whether the program had PAPI before we loaded it.
    pub shared_with_program: bool,
    /// PAPI's tables of names are not safe for threads.
    names: Mutex<()>,
}

impl Plugin {
    /// The error is a cause, then a remedy.
    pub fn get() -> Result<&'static Self, &'static (String, String)> {
        static PLUGIN: OnceLock<Result<Plugin, (String, String)>> = OnceLock::new();
        PLUGIN.get_or_init(Self::load).as_ref()
    }

    fn load() -> Result<Self, (String, String)> {
        let rebuild = "install PAPI (Debian: libpapi-dev libclang-dev) or set PAPI_PREFIX, and run `make install`; \
                       counters=cycles,instructions and the libpfm service need no PAPI";
        let path = locate().ok_or(("this calicore was built without PAPI".to_owned(), rebuild.to_owned()))?;
        let shared_with_program = is_papi_loaded();
        let unloadable = |cause| {
            let help = "add the folder of the PAPI that calicore was built with to LD_LIBRARY_PATH";
            (format!("PAPI cannot be loaded: {cause}"), help.to_owned())
        };
        let library = Scope::open(path.as_os_str(), libc::RTLD_NOW).map(Scope::keep);
        // SAFETY: the name stands for this layout, and the library stays.
        let table = unsafe { library.map_err(unloadable)?.symbol::<&'static Table>(TABLE_NAME) };
        let table = table.ok_or((format!("{FILE} is of another version"), rebuild.to_owned()))?;
        let plugin = Self { table, shared_with_program, names: Mutex::new(()) };
        let help =
            "`papi_component_avail` shows whether PAPI works here; the program must use the same version";
        plugin
            .check((table.initialize)())
            .map_err(|cause| (format!("PAPI cannot start: {cause}"), help.to_owned()))?;
        Ok(plugin)
    }

    /// PAPI's text for a status that is an error.
    pub fn check(&self, status: c_int) -> Result<(), String> {
        // SAFETY: the text is static, or null.
        if status == 0 { Ok(()) } else { Err(unsafe { text((self.table.describe_error)(status)) }) }
    }

    pub fn describe(&self, name: &str) -> Result<PapiEvent, String> {
        let string = CString::new(name).map_err(|error| error.to_string())?;
        let mut description = Box::new(Description::EMPTY);
        let _names = lock(&self.names);
        // SAFETY: both pointers are valid for the call.
        self.check(unsafe { (self.table.describe)(string.as_ptr(), &mut *description) })?;
        let owned = |bytes: &[u8]| {
            CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
        };
        let natives: Vec<_> =
            description.natives.iter().map(|name| owned(name)).filter(|name| !name.is_empty()).collect();
        Ok(PapiEvent {
            name: name.to_owned(),
            component: description.component,
            on_cpu: description.on_cpu,
            is_real: description.is_real,
            derivation: owned(&description.derivation),
            postfix: owned(&description.postfix),
            natives: if natives.is_empty() { vec![name.to_owned()] } else { natives },
        })
    }
}

/// Beside the library that holds this code; for a command, in the `lib` beside its `bin`, or in its own folder.
fn locate() -> Option<PathBuf> {
    if let Some(path) = env::var_os("CALICORE_PAPI_PLUGIN").filter(|path| !path.is_empty()) {
        return Some(path.into());
    }
    let files = [own_file(), env::current_exe().ok()].into_iter().flatten();
    let folders = files.filter_map(|file| Some(file.parent()?.to_owned()));
    folders
        .flat_map(|folder| [folder.join(FILE), folder.join("../lib").join(FILE)])
        .find(|path| path.exists())
}

/// The shared library that holds this code, if one does.
fn own_file() -> Option<PathBuf> {
    let name = calicore_os::own_file().filter(|name| name.to_string_lossy().contains(".so"))?;
    Path::new(name).canonicalize().ok()
}

fn is_papi_loaded() -> bool {
    any_image(|image| image.file_name().starts_with(b"libpapi.so"))
        || !Scope::GLOBAL.address(c"PAPI_library_init").is_null()
}
